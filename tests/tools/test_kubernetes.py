"""The recipe in docs/guides/kubernetes-tools.md, as it stands there, against a real API server."""

import json
import re

import pytest
import yaml

from tests.support import slack_events as events
from tests.support.bot import ROOT
from tests.support.kubernetes import running_cluster
from tests.support.model import call
from tests.support.programs import program
from tests.support.slack_office import Office, card_in

pytestmark = pytest.mark.slow

PAGE = (ROOT / "docs/guides/kubernetes-tools.md").read_text()
PODS = "/api/v1/namespaces/default/pods"
PATHS = {
    "ServiceAccount": "/api/v1/namespaces/default/serviceaccounts",
    "ClusterRole": "/apis/rbac.authorization.k8s.io/v1/clusterroles",
    "ClusterRoleBinding": "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings",
}
ALICE, BOB, CAROL = "U0ALICE", "U0BOB", "U0CAROL"


def block(language):
    return re.search(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)[1]


@pytest.fixture
async def cluster(tmp_path):
    program("kubernetes-mcp-server")
    async with running_cluster(tmp_path / "cluster") as cluster:
        for manifest in yaml.safe_load_all(block("yaml")):
            await cluster.create(PATHS[manifest["kind"]], manifest)
        for name in ("api-1", "api-2"):
            spec = {"containers": [{"name": "api", "image": "api:1"}]}
            await cluster.create(PODS, {"metadata": {"name": name}, "spec": spec})
        secret = {"metadata": {"name": "db"}, "stringData": {"password": "hunter2"}}
        await cluster.create("/api/v1/namespaces/default/secrets", secret)
        yield cluster


async def test_reading_is_free_and_deleting_a_pod_needs_the_on_call_group(cluster, bot, slack, model):
    async def pods():
        return [pod["metadata"]["name"] for pod in json.loads((await cluster.call("GET", PODS))[1])["items"]]

    async def ask(tool, **arguments):
        model.default = lambda seen: "Done." if seen.results else call(tool, **arguments)
        await office.send(events.mention("go", user=ALICE))
        await office.idle()

    async def press(label, user):
        await office.press(await card_in(slack), label, user)
        await office.idle()

    def result():
        return model.requests[-1].results[0]

    slack.groups["S0ONCALL"] = [BOB]
    bot.env["BOT_KUBECONFIG"] = await cluster.kubeconfig_of("default", "moonbus")
    bot.ship("thread_reply.lua", "redact.lua")
    bot.write("moonbus.toml", block("toml"))
    assert "warning" not in (await bot.moonbus("check")).stdout
    office = Office(bot, slack, model, await bot.start("gateway", SLACK_SIGNING_SECRET=events.SIGNING_SECRET))
    worker = await bot.start("worker")

    await ask("pods_list_in_namespace", namespace="default")
    assert "api-1" in result() and not any("Approve" in post.buttons for post in slack.posts)
    assert set(model.requests[0].tools) == set(re.findall(r'"([a-z]+_[a-z_]+)"', block("toml")))
    await ask("pods_get", namespace="default", name="api-2")
    assert "image: api:1" in result()
    await ask("resources_get", apiVersion="v1", kind="Secret", namespace="default", name="db")
    assert "forbidden" in result()
    await ask("resources_delete", apiVersion="v1", kind="Pod", namespace="default", name="api-1")
    assert "unknown tool" in result()

    await ask("pods_delete", namespace="default", name="api-1")
    await press("Approve", ALICE)
    await press("Approve", CAROL)
    assert await pods() == ["api-1", "api-2"]
    await worker.kill()
    await bot.start("worker")
    await press("Approve", BOB)
    assert "deleted" in result() and await pods() == ["api-2"]

    await ask("pods_delete", namespace="default", name="api-2")
    await press("Deny", BOB)
    assert f"denied by {BOB}" in result() and await pods() == ["api-2"]
    trail = [(entry["outcome"], entry["user"]) for entry in (await bot.moonbus("audit", "--json")).json()]
    assert trail == [("denied", BOB), ("approved", BOB), ("refused", CAROL), ("refused", ALICE)]
    assert not model.rejected
