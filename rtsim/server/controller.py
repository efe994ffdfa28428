"""What a session knows of the last peer whose hello it accepted."""

from dataclasses import dataclass

from rtsim.server.connections import PeerConnection


@dataclass(slots=True)
class Controller:
    """It gets sensor packets even once it no longer drives."""

    peer: bytes
    connection: PeerConnection
    period_ticks: int
    hello_time: float
    rearms: int  # before its hello
    next_seq: int = 0
    has_commanded: bool = False
    timed_out: bool = False
    said_bye: bool = False
    owes_answer: bool = False
    commands: int = 0
    unanswered: int = 0  # sensor packets since its last command
    max_unanswered: int = 1  # of those that a command has ended: what is usual for this controller
    lost_at: float | None = None  # when its connection was seen to be closed while it drove
    early_fault: tuple[str, str] | None = None  # the kind and sentence of one from before it drove

    def heard_from(self) -> None:
        """A command has come, whether or not it is taken."""
        if self.has_commanded:
            self.max_unanswered = max(self.max_unanswered, self.unanswered)
        self.commands, self.unanswered = self.commands + 1, 0
