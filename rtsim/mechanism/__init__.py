"""Links, joints and shapes, whatever file they came from."""
