"""deploy/ and the operations manual agree with the code."""

import json
import re
import tomllib

import pytest
import yaml
from prometheus_client import REGISTRY

import worker.core.telemetry.metrics  # noqa: F401 (registers them)
from tests.support.bot import ROOT
from tests.support.programs import promtool
from worker.console.server import PORT as CONSOLE_PORT
from worker.core.config.settings import Settings

DEPLOY = ROOT / "deploy"
MANUAL = (ROOT / "docs/operations.md").read_text()
RULES = yaml.safe_load((DEPLOY / "prometheus/rules.yml").read_text())["groups"][0]["rules"]
PANELS = json.loads((DEPLOY / "grafana/dashboard.json").read_text())["panels"]
QUERIES = [target["expr"] for panel in PANELS for target in panel["targets"]]
SUFFIXES = {"counter": ["_total"], "gauge": [""], "histogram": ["_bucket", "_sum", "_count"]}
FAMILIES = [family for family in REGISTRY.collect() if family.name.startswith("moonbus_")]


def test_every_query_names_only_metrics_that_exist():
    series = {family.name + suffix for family in FAMILIES for suffix in SUFFIXES[family.type]}
    for query in QUERIES + [rule["expr"] for rule in RULES]:
        named = set(re.findall(r"\bmoonbus_\w+", query))
        assert named and named <= series, query


def test_every_query_of_the_dashboard_parses(tmp_path):
    rules = [
        {"record": f"panel:query{number}", "expr": query.replace("$__rate_interval", "1m")}
        for number, query in enumerate(QUERIES)
    ]
    (tmp_path / "rules.yml").write_text(json.dumps({"groups": [{"name": "panels", "rules": rules}]}))
    promtool("check", "rules", tmp_path / "rules.yml")


def test_every_alert_has_a_test_that_passes():
    tests = yaml.safe_load((DEPLOY / "prometheus/rules_test.yml").read_text())["tests"]
    fired = {
        case["alertname"]
        for test in tests
        for case in test.get("alert_rule_test", [])
        if "exp_alerts" in case
    }
    assert fired == {rule["alert"] for rule in RULES if "alert" in rule}
    promtool("check", "config", DEPLOY / "prometheus/prometheus.yml")
    promtool("test", "rules", DEPLOY / "prometheus/rules_test.yml")


def test_the_manual_has_every_metric_and_alert():
    names = [
        family.name.removeprefix("moonbus_") + "_total" * (family.type == "counter") for family in FAMILIES
    ]
    names += [rule["alert"] for rule in RULES if "alert" in rule]
    assert [name for name in names if f"`{name}`" not in MANUAL] == []


@pytest.mark.parametrize("name", ["gateway", "worker"])
def test_pods_are_probed_and_scraped_on_the_port_that_the_process_opens(name):
    deployment, *_ = yaml.safe_load_all((DEPLOY / f"kubernetes/{name}.yaml").read_text())
    pod = deployment["spec"]["template"]
    [container] = pod["spec"]["containers"]
    ports = {port["name"]: port["containerPort"] for port in container["ports"]}
    used = {
        ports[container[f"{kind}Probe"]["httpGet"]["port"]] for kind in ("startup", "liveness", "readiness")
    }
    used.add(int(pod["metadata"]["annotations"]["prometheus.io/port"]))
    assert (container["args"], used) == ([name], {Settings.model_fields["metrics_port"].default})


def test_the_console_is_reached_on_its_port_and_only_from_inside():
    deployment, service = yaml.safe_load_all((DEPLOY / "kubernetes/console.yaml").read_text())
    [container] = deployment["spec"]["template"]["spec"]["containers"]
    env = {each["name"]: each["value"] for each in container["env"]}
    ports = {port["name"]: port["containerPort"] for port in container["ports"]}
    assert ports == {"http": CONSOLE_PORT, "metrics": int(env["MOONBUS_METRICS_PORT"])}
    assert "type" not in service["spec"]
    composed = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]["console"]
    assert composed["ports"] == [f"127.0.0.1:{CONSOLE_PORT}:{CONSOLE_PORT}"]
    assert env["MOONBUS_CONSOLE_HOST"] == composed["environment"]["MOONBUS_CONSOLE_HOST"] == "0.0.0.0"


def test_the_image_is_built_from_all_that_the_package_needs():
    copied = re.findall(r"^COPY (?!--)(.*) \S+$", (DEPLOY / "Dockerfile").read_text(), re.MULTILINE)
    copied = set(" ".join(copied).split())
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    wheel = project["tool"]["hatch"]["build"]["targets"]["wheel"]
    assert copied >= {*wheel["packages"], *wheel["force-include"], project["project"]["readme"]}
    assert copied == set(
        re.findall(r"^!(.*)$", (DEPLOY / "Dockerfile.dockerignore").read_text(), re.MULTILINE)
    )
