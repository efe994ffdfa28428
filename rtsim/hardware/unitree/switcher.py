"""The calls by which a program asks for, and releases, the robot's own motion service."""

import time
from typing import Any

import msgspec
from cyclonedds.idl import types

from rtsim.hardware.dds import Participant, idl_struct, mismatch_of, try_write

VERSION, CHECK_MODE, SELECT_MODE, RELEASE_MODE = 1, 1001, 1002, 1003
SUCCESS, UNKNOWN_CALL, BAD_PARAMETER = 0, 3203, 3204
_REQUESTS, _RESPONSES = "rt/api/motion_switcher/request", "rt/api/motion_switcher/response"
_QUEUED = 16
_SECONDS_BETWEEN_TRIES = 0.05


def _api(name: str, **fields: Any) -> Any:
    return idl_struct(f"unitree_api.msg.dds_.{name}_", fields)


_Identity = _api("RequestIdentity", id=types.int64, api_id=types.int64)
_Lease = _api("RequestLease", id=types.int64)
_Policy = _api("RequestPolicy", priority=types.int32, noreply=bool)
_RequestHeader = _api("RequestHeader", identity=_Identity, lease=_Lease, policy=_Policy)
_Request = _api("Request", header=_RequestHeader, parameter=str, binary=types.sequence[types.byte])
_Status = _api("ResponseStatus", code=types.int32)
_ResponseHeader = _api("ResponseHeader", identity=_Identity, status=_Status)
_Response = _api("Response", header=_ResponseHeader, data=str, binary=types.sequence[types.byte])


class _Mode(msgspec.Struct):
    name: str


def _name_in(text: str) -> str | None:
    try:
        return msgspec.json.decode(text, type=_Mode).name
    except msgspec.DecodeError:
        return None


class SwitcherClient:
    """The bridge's side, which asks a robot about its motion service."""

    def __init__(self, participant: Participant) -> None:
        self._responses = participant.reader(_RESPONSES, _Response, _QUEUED)
        self._requests = participant.writer(_REQUESTS, _Request)

    def call(self, api: int, parameter: str, seconds: float) -> tuple[int, str] | None:
        """Return the answer's code and data, or None. It repeats the request, as discovery may drop one."""
        identity = _Identity(time.monotonic_ns(), api)
        request = _Request(_RequestHeader(identity, _Lease(0), _Policy(0, False)), parameter, [])
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            try_write(self._requests, request)
            time.sleep(_SECONDS_BETWEEN_TRIES)
            for response in self._responses.take(_QUEUED):
                if isinstance(response, _Response) and response.header.identity == identity:
                    return response.header.status.code, response.data
        return None

    def active_service(self, seconds: float) -> str | None:
        """The motion service's name, which is empty once it is released. None if the robot does not say."""
        answer = self.call(CHECK_MODE, "{}", seconds)
        return _name_in(answer[1]) if answer is not None and answer[0] == SUCCESS else None


class SwitcherServer:
    """The emulator's side, which answers as a robot would. `service` is the one that is selected."""

    def __init__(self, participant: Participant) -> None:
        self.service = ""
        self._requests = participant.reader(_REQUESTS, _Request, _QUEUED)
        self._responses = participant.writer(_RESPONSES, _Response)

    def mismatch(self, advice_on_types: str) -> str | None:
        return mismatch_of(self._requests, advice_on_types)

    def serve_one(self) -> None:
        for request in self._requests.take():
            if isinstance(request, _Request):
                code, data = self._answer(request.header.identity.api_id, request.parameter)
                if not request.header.policy.noreply:
                    header = _ResponseHeader(request.header.identity, _Status(code))
                    try_write(self._responses, _Response(header, data, []))

    def _answer(self, api: int, parameter: str) -> tuple[int, str]:
        if api == VERSION:
            return SUCCESS, "1.0.0.1"
        if api == CHECK_MODE:
            return SUCCESS, msgspec.json.encode({"form": "0", "name": self.service}).decode()
        if api not in (SELECT_MODE, RELEASE_MODE):
            return UNKNOWN_CALL, ""
        name = _name_in(parameter) if api == SELECT_MODE else ""
        if name is None:
            return BAD_PARAMETER, ""
        self.service = name
        return SUCCESS, ""
