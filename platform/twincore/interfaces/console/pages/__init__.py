"""The screens. Each translates a form into calls to the service, and decides nothing."""
