"""The model APIs. Each module speaks one, and gives its `routes`."""
