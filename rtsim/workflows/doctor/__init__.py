"""Measuring the machine and the network, and saying what rate they support."""
