"""A private certificate authority for a test's Redis servers and their clients."""

import trustme


class Authority:
    def __init__(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        self.certificate, self.server, self.client = (folder / f"{n}.pem" for n in ("ca", "server", "client"))
        authority = trustme.CA()
        authority.cert_pem.write_to_path(self.certificate)
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(self.server)
        authority.issue_cert("moonbus.test").private_key_and_cert_chain_pem.write_to_path(self.client)

    def server_options(self, port, *, asks_clients=False):
        """The server's plain port stays open, for the test itself."""
        return (
            *("--tls-port", str(port), "--tls-ca-cert-file", str(self.certificate)),
            *("--tls-cert-file", str(self.server), "--tls-key-file", str(self.server)),
            *("--tls-auth-clients", "yes" if asks_clients else "no"),
        )
