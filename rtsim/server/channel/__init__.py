"""The run's end of the interaction channel."""
