"""A real Kubernetes API server and its etcd, on loopback. There is no node, so no pod ever starts."""

import asyncio
import json
import secrets
import ssl
from contextlib import AsyncExitStack, asynccontextmanager

import aiohttp
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.support.bot import eventually
from tests.support.programs import program
from tests.support.redis_server import free_port


class Cluster:
    def __init__(self, folder):
        self.url = f"https://127.0.0.1:{free_port()}"
        self.certificate = folder / "apiserver.crt"
        self.admin = secrets.token_hex(16)
        self._folder = folder

    async def call(self, method, path, body=None):
        """As the administrator. Returns the status and the text."""
        trust = ssl.create_default_context(cafile=self.certificate)
        headers = {"Authorization": f"Bearer {self.admin}"}
        async with (
            aiohttp.ClientSession(headers=headers) as session,
            session.request(method, self.url + path, json=body, ssl=trust) as response,
        ):
            return response.status, await response.text()

    async def create(self, path, body):
        status, text = await self.call("POST", path, body)
        assert status == 201, text
        return json.loads(text)

    async def kubeconfig_of(self, namespace, account):
        """The path of a file with which one acts as this service account."""
        path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token"
        token = (await self.create(path, {"spec": {}}))["status"]["token"]
        cluster = {"server": self.url, "certificate-authority": str(self.certificate)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": account, "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": account}}],
            "current-context": "test",
        }
        (file := self._folder / f"{account}.kubeconfig").write_text(json.dumps(config))
        return file

    async def is_ready(self):
        try:
            return (await self.call("GET", "/api/v1/namespaces/default"))[0] == 200
        except (OSError, aiohttp.ClientError):  # it writes its certificate, and then listens
            return False


@asynccontextmanager
async def running_cluster(folder):
    folder.mkdir()
    cluster, store, peer = Cluster(folder), *(f"http://127.0.0.1:{free_port()}" for _ in range(2))
    key = ec.generate_private_key(ec.SECP256R1()).private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.TraditionalOpenSSL,
        serialization.NoEncryption(),
    )
    (folder / "accounts.key").write_bytes(key)
    (folder / "tokens.csv").write_text(f"{cluster.admin},admin,admin,system:masters\n")
    etcd = {
        "data-dir": "etcd",
        "listen-client-urls": store,
        "advertise-client-urls": store,
        "listen-peer-urls": peer,
        "initial-advertise-peer-urls": peer,
        "initial-cluster": f"default={peer}",
    }
    api_server = {
        "etcd-servers": store,
        "bind-address": "127.0.0.1",
        "advertise-address": "127.0.0.1",
        "endpoint-reconciler-type": "none",  # the others refuse a loopback address
        "secure-port": cluster.url.rpartition(":")[2],
        "cert-dir": ".",
        "token-auth-file": "tokens.csv",
        "authorization-mode": "RBAC",
        "service-account-issuer": cluster.url,
        "service-account-key-file": "accounts.key",
        "service-account-signing-key-file": "accounts.key",
        "service-cluster-ip-range": "10.0.0.0/24",
        "disable-admission-plugins": "ServiceAccount",  # no controller makes the default account
    }
    async with AsyncExitStack() as stack:
        for name, options in (("etcd", etcd), ("kube-apiserver", api_server)):
            await stack.enter_async_context(_running(folder, name, options))
        await eventually(cluster.is_ready, patience=180)
        yield cluster


@asynccontextmanager
async def _running(folder, name, options):
    command = [program(name), *(f"--{option}={value}" for option, value in options.items())]
    with (folder / f"{name}.log").open("w") as log:
        process = await asyncio.create_subprocess_exec(*command, cwd=folder, stdout=log, stderr=log)
    try:
        yield
    finally:
        if process.returncode is None:
            process.kill()
        await process.wait()
        print(f"--- {name}\n{(folder / f'{name}.log').read_text()[-1500:]}")
