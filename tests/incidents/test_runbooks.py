"""What the first look quotes of a runbook."""

import pytest

pytestmark = pytest.mark.slow


async def test_the_quotation_is_the_prose_without_front_matter_or_title(team):
    front = f"---\nowner: équipe\nalerts: [{team.alert_name}]\n---\n"
    team.bot.write("handlers/knowledge/vacuum.md", f"{front}\n# Vacuum\n\nRun it by hand.")
    facts = team.slack.replies_to(await team.fire())[0].text
    assert "Vacuum (vacuum.md)" in facts and "Run it by hand." in facts
    assert "owner" not in facts and facts.count("Vacuum") == 1
