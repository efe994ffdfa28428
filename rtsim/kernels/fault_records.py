"""The records of faults and of the gantry's moves."""


class Faults:
    stage: int  # its address; zero in a scene that has needed none
