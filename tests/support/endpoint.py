"""Clients of the agent's endpoint, and a site's credentials for it."""
import base64
import http.client
import socket
import ssl
import urllib.parse
from pathlib import Path
from typing import Optional

from support.agent import Agent, write_config
from support.certificates import Authority, Identity
from support.programs import PATIENCE_SECONDS

PASSWORD = 'c0rrect: "hörse"'


def login(password: str = PASSWORD, name: str = 'prometheus') -> dict[str, str]:
    return {'Authorization': 'Basic ' + base64.b64encode(f'{name}:{password}'.encode()).decode()}


def address_of(agent: Agent) -> tuple[str, int]:
    url = urllib.parse.urlsplit(agent.url)
    return str(url.hostname), int(url.port or 0)


class Site:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.authority = Authority(folder, 'authority')
        self.node = self.authority.issue('node', 'serverAuth')
        self.password_file = folder / 'password'
        self.password_file.write_text(PASSWORD + '\n', encoding='utf-8')
        self.tls = self.node._asdict()
        self.with_password = {**self.tls, 'username': 'prometheus',
                              'password_file': self.password_file}
        self.with_certificates = {**self.tls, 'client_ca_file': self.authority.cert_file}

    def configure(self, **settings: object) -> Path:
        return write_config(self.folder, interval='200ms', prometheus=settings)

    def agent(self, **settings: object) -> Agent:
        return Agent('--config', self.configure(**settings))

    def context(self, identity: Optional[Identity] = None) -> ssl.SSLContext:
        context = ssl.create_default_context(cafile=self.authority.cert_file)
        if identity:
            context.load_cert_chain(*identity)
        return context


class Client:
    """One connection, which is never opened again."""

    def __init__(self, address: tuple[str, int], context: Optional[ssl.SSLContext] = None,
                 source: str = '') -> None:
        self._context, self._host = context, address[0]
        self._http = http.client.HTTPConnection(*address)
        self._http.auto_open = 0
        self._http.sock = socket.create_connection(address, PATIENCE_SECONDS, (source, 0))
        self.body, self.failure = b'', ''

    def __del__(self) -> None:
        self._http.close()

    def get(self, headers: Optional[dict[str, str]] = None,
            path: str = '/-/healthy') -> Optional[int]:
        """The status, or None if the agent ends the connection without one."""
        try:
            if self._context:
                self._http.sock = self._context.wrap_socket(self._http.sock,
                                                            server_hostname=self._host)
                self.certificate, self._context = self._http.sock.getpeercert(), None
            self._http.request('GET', path, headers=headers or {})
            response = self._http.getresponse()
            self.body, self.headers = response.read(), response.headers
            return response.status
        except (ConnectionError, ssl.SSLError) as error:
            self.failure = str(error)
            return None
