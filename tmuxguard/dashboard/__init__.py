"""The dashboard: a thin client, on Textual, that shows who needs a person."""
