"""Publishes each stored panel to an MQTT broker: at least once, and in order."""

import json
import logging
import re
import secrets
import ssl
import threading
import time
from select import select
from typing import TYPE_CHECKING, Literal, Self

from pydantic import Field, model_validator

from camera.local_path import LocalPath
from inspection.records import InputError, Record

if TYPE_CHECKING:  # The configuration imports this module, and every command the configuration.
    from paho.mqtt.reasoncodes import ReasonCode

    from service.store.database import Database, Stored

MOST_LISTED = 100
"""Of each list in a message. A message that a broker finds too large blocks the rest."""

_log = logging.getLogger(__name__)
_POLL_S = 0.2
_RETRY_S = (0.25, 5.0)
_FAREWELL_S = 1.5


class MqttSettings(Record):
    host: str = Field(pattern=r"^[^\s/]+$")
    port: int | None = Field(None, ge=1, le=65535)
    """None is 1883, or 8883 with TLS."""
    topic_prefix: str = Field("aoi", pattern=r"^[^$+#\p{C}][^+#\p{C}]*$", max_length=200)
    protocol: Literal["5", "3.1.1"] = "5"
    keepalive_s: int = Field(15, ge=5, le=3600)
    username: str | None = None
    password_file: LocalPath | None = None
    tls: bool = False
    ca_file: LocalPath | None = None
    """None trusts the system's authorities."""
    cert_file: LocalPath | None = None
    key_file: LocalPath | None = None

    @model_validator(mode="after")
    def _whole(self) -> Self:
        needs = {
            "password_file": "username",
            "ca_file": "tls",
            "cert_file": "tls",
            "key_file": "cert_file",
        }
        for given, needed in needs.items():
            if getattr(self, given) and not getattr(self, needed):
                raise ValueError(f"{given} needs {needed}")
        return self

    def password(self) -> str | None:
        try:
            return (
                file.read_text("utf-8-sig").rstrip("\n") if (file := self.password_file) else None
            )
        except (OSError, UnicodeError) as error:
            raise InputError(f"mqtt.password_file cannot be read: {error}") from error

    def tls_context(self) -> ssl.SSLContext | None:
        if not self.tls:
            return None
        try:
            context = ssl.create_default_context(cafile=self.ca_file)
            if self.cert_file:  # Without a password, OpenSSL would ask at the terminal.
                context.load_cert_chain(self.cert_file, self.key_file, password="")
        except OSError as error:
            files = ", ".join(str(f) for f in (self.ca_file, self.cert_file, self.key_file) if f)
            raise InputError(f"mqtt: TLS cannot use {files}: {error}") from error
        return context


class Publisher:
    """As a context, it runs one thread. Make it before the first panel that it should send."""

    def __init__(self, settings: MqttSettings, station_name: str, database: "Database") -> None:
        from service.store.outbox import Outbox

        self._settings, self._name = settings, station_name
        self._password, self._tls = settings.password(), settings.tls_context()
        level = re.sub("[/+#%]", lambda sign: f"%{ord(sign[0]):X}", station_name)
        self._topic = f"{settings.topic_prefix.rstrip('/')}/{level}"
        self._outbox = Outbox(database, "mqtt")
        self.connected = False
        self.problem: str | None = None
        """Why panels are not reaching the broker."""
        self._woken, self._stopping = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="mqtt", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        """What cannot be sent in a moment waits for the next start."""
        self._stopping.set()
        self.wake()
        self._thread.join(_FAREWELL_S)

    @property
    def backlog(self) -> int:
        return self._outbox.backlog

    def wake(self) -> None:
        """A panel has been stored."""
        self._woken.set()

    def _run(self) -> None:
        pause_s = _RETRY_S[0]
        while True:
            try:
                self._serve()
                return
            except Exception as error:  # Whatever it is, the panels must still go out later.
                if self.problem is None:
                    pause_s = _RETRY_S[0]
                problem = f"the MQTT broker {self._settings.host} gets no results: {error}"
                if problem != self.problem:
                    _log.warning("%s", problem)
                self.problem = problem
            if self._stopping.wait(pause_s):
                return
            pause_s = min(2 * pause_s, _RETRY_S[1])

    def _serve(self) -> None:
        """One connection, from its start to its end."""
        status = f"{self._topic}/status"
        link = _Link(self._settings, self._password, self._tls)
        try:
            link.connect(will=(status, self._status(online=False)))
            link.publish(status, self._status(online=True), retain=True)
            self.connected = True
            while not self._stopping.is_set() or self.backlog:
                self._woken.clear()
                for stored in self._outbox.waiting():
                    link.publish(*self._message(stored))
                    self._outbox.confirmed_id, self.problem = stored.id, None
                self._outbox.save()
                if not self.backlog:
                    self.problem = None
                    self._woken.wait(_POLL_S)
                link.listen(0)
            link.publish(status, self._status(online=False), retain=True)
            link.disconnect()
        finally:
            self.connected = False
            link.close()
            self._outbox.save()

    def _status(self, online: bool) -> str:
        return json.dumps({"station": self._name, "online": online}, ensure_ascii=False)

    def _message(self, stored: "Stored") -> tuple[str, str]:
        panel = {"station": self._name} | json.loads(stored.json)
        panel |= {"defect_count": len(panel["defects"]), "anomaly_count": len(panel["anomalies"])}
        panel = {k: v[:MOST_LISTED] if isinstance(v, list) else v for k, v in panel.items()}
        text = json.dumps(panel, ensure_ascii=False, separators=(",", ":"))
        return f"{self._topic}/panels/{panel['origin']}", text


class _Link:
    """One connection, driven by its caller's thread. Any failure raises OSError and ends it.

    paho's own reconnection is not used: its queue is in memory, and would compete with the outbox.
    """

    def __init__(
        self, settings: MqttSettings, password: str | None, tls: ssl.SSLContext | None
    ) -> None:
        from paho.mqtt.client import Client, MQTTv5, MQTTv311
        from paho.mqtt.enums import CallbackAPIVersion

        self._settings = settings
        self._answers: list[ReasonCode] = []
        # Were the ID the station's name, two stations of one name would throw each other out.
        self._client = client = Client(
            CallbackAPIVersion.VERSION2,
            f"aoi{secrets.token_hex(10)}",
            protocol=MQTTv5 if settings.protocol == "5" else MQTTv311,
            reconnect_on_failure=False,
        )
        client.on_connect = client.on_publish = lambda *given: self._answers.append(given[3])
        client.username_pw_set(settings.username, password)
        if tls:
            client.tls_set_context(tls)

    def connect(self, will: tuple[str, str]) -> None:
        settings = self._settings
        self._client.will_set(*will, qos=1, retain=True)
        port = settings.port or (8883 if settings.tls else 1883)
        self._client.connect(settings.host, port, settings.keepalive_s)
        self._await_answer("the connection")

    def publish(self, topic: str, text: str, retain: bool = False) -> None:
        """Returns once the broker has taken the message."""
        self._client.publish(topic, text, qos=1, retain=retain)
        self._await_answer(topic)

    def listen(self, seconds: float) -> None:
        """Not by `Client.loop`, which opens a listening socket to wake itself."""
        client, failed = self._client, True
        if connection := client.socket():
            buffered = isinstance(connection, ssl.SSLSocket) and connection.pending()
            writing = [connection] * client.want_write()
            readable, writable, _ = select([connection], writing, [], 0 if buffered else seconds)
            failed = bool(
                ((buffered or readable) and client.loop_read())
                or (writable and client.loop_write())
                or client.loop_misc()
            )
        if failed and not self._answers:
            raise ConnectionError("the connection was lost")

    def disconnect(self) -> None:
        self._client.disconnect()

    def close(self) -> None:
        """Without `disconnect` before it, the broker publishes the will."""
        if connection := self._client.socket():
            connection.close()

    def _await_answer(self, subject: str) -> None:
        deadline_s = time.monotonic() + 2 * self._settings.keepalive_s
        while not self._answers:
            if time.monotonic() > deadline_s:
                raise TimeoutError(f"it did not confirm {subject}")
            self.listen(_POLL_S)
        if (answer := self._answers.pop()).is_failure:
            raise ConnectionRefusedError(f"it refused {subject}: {answer}")
