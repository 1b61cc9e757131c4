"""What each route does. `dispatch.call` is the only way in."""
