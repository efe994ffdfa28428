"""The cluster that a sweep starts on this machine."""

import logging
import os
from contextlib import ExitStack

import psutil
from users import STRANGER, as_user, needs_root

from rtsim.workflows.batch.cluster import connect

IMPORTS = (
    "asyncio, distributed, cryptography.x509, cryptography.hazmat.backends.openssl, concurrent.futures.thread"
)


def ports():
    return {
        each.laddr
        for each in psutil.net_connections()
        if (each.pid, each.status) == (os.getpid(), psutil.CONN_LISTEN)
    }


def ask(address, security, seconds=1):
    call = f"distributed.core.rpc({address!r}, timeout={seconds}, connection_args={security}).identity()"
    return f"asyncio.run(asyncio.wait_for({call}, 20))['type']"


@needs_root
def test_only_its_own_keys_open_its_scheduler_and_its_worker():
    before = ports()
    with ExitStack() as stack:
        stack.callback(logging.disable, logging.NOTSET)
        client = connect(None, 1, stack)
        addresses = [client.scheduler.address, *client.nthreads()]
        assert {f"tls://{ip}:{port}" for ip, port in ports() - before} == set(addresses)  # and no HTTP

        own = {
            key: getattr(client.security, key) for key in ("tls_ca_file", "tls_client_cert", "tls_client_key")
        }
        right = f"distributed.Security(**{own}).get_connection_args('client')"
        # Keys of one's own, with trust in the cluster's, so that the refusal is the cluster's.
        wrong = "distributed.Security.temporary().get_connection_args('client')"
        wrong = (
            f"(made := {wrong})['ssl_context'].load_verify_locations(cadata={own['tls_ca_file']!r}) or made"
        )
        attempts = [
            attempt
            for address in addresses
            for attempt in (
                ask(address, right, 20),
                ask(address, wrong),
                ask(address.replace("tls", "tcp"), {}),
            )
        ]
        said = as_user(STRANGER, IMPORTS, *attempts)
        assert said[::3] == ["Scheduler", "Worker"]
        del said[::3]
        assert all("CommClosedError" in each for each in said), said
