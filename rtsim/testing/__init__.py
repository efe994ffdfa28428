"""The pytest fixture `rtsim_run`."""
