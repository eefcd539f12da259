"""Certificate authorities that last for one test."""
from pathlib import Path
from typing import NamedTuple

from support.programs import Word, run


class Identity(NamedTuple):
    cert_file: Path
    key_file: Path


def make_identity(folder: Path, name: str, *options: Word) -> Identity:
    made = Identity(folder / f'{name}.crt', folder / f'{name}.key')
    run('openssl', 'req', '-x509', '-config', '/dev/null', '-newkey', 'ec', '-pkeyopt',
        'ec_paramgen_curve:P-256', '-nodes', '-days', 2, '-subj', f'/CN={name}',
        '-out', made.cert_file, '-keyout', made.key_file, *options)
    return made


class Authority:
    def __init__(self, folder: Path, name: str) -> None:
        self._folder = folder
        self.cert_file, self._key_file = make_identity(
            folder, name, '-addext', 'basicConstraints=critical,CA:TRUE',
            '-addext', 'keyUsage=keyCertSign')

    def issue(self, name: str, purpose: str) -> Identity:
        """A certificate for 127.0.0.1. The purpose is serverAuth or clientAuth."""
        return make_identity(self._folder, name, '-CA', self.cert_file, '-CAkey', self._key_file,
                             '-addext', 'subjectAltName=IP:127.0.0.1',
                             '-addext', f'extendedKeyUsage={purpose}')
