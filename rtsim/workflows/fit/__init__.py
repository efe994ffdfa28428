"""`rtsim fit`: a scene's numbers from a real robot's log. docs/fit.md has the method."""
