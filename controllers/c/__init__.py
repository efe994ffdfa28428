"""The sources of the C client. `python -m rtsim.controllers.c` prints this folder."""
