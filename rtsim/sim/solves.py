"""The ways in which a contact solve can end, in the order in which the kernels count them."""

SOLVE_OUTCOMES = ("kept", "selected", "repaired", "unconverged")
