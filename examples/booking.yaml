workflows:
  - id: booking
    description: A hotel room, from the first question to the stay.
    start: choosing
    idle_seconds: 604800
    states:
      choosing: {to: [confirmed, cancelled]}
      confirmed: {to: [changing, stayed, cancelled], back: confirmed}
      changing:
        description: The old date holds until the new one is confirmed.
        to: confirmed
        back: confirmed
      stayed: {}
      cancelled: {}
    variables:
      guest: choosing
      date: [choosing, changing]
      price: [choosing, changing]
