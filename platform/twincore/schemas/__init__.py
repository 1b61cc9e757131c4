"""The requests and answers that all interfaces share. They load no model or engine."""
