"""Takes a turn's model, tools and prompts through the hooks that may change them, in the documented order."""

from dataclasses import dataclass, replace

from worker.agent.config.profiles import Profiles
from worker.agent.history.conversation import Conversation, title_of
from worker.agent.models import endpoints
from worker.agent.models.address import split
from worker.agent.turn.hooks import Hooks
from worker.agent.turn.prompts import Section, joined, skill_section
from worker.agent.turn.request import TurnRequest
from worker.core.data import Json
from worker.core.errors import SetupError
from worker.core.run import Scope
from worker.core.telemetry.logs import log


@dataclass(frozen=True, slots=True)
class StartHooks:
    scope: Scope
    request: TurnRequest
    profiles: Profiles
    hooks: Hooks

    async def revise(self, draft: dict[str, Json], conversation: Conversation) -> dict[str, Json]:
        """What takes the draft's place. `context` goes before the prompt."""
        context, prompt = await self._prompt(draft["prompt"], conversation)
        tools = [name for group in await self._groups(draft["tools"]) for name in draft["tools"][group]]
        model, skill = await self._model(draft["model"])
        sections = draft["sections"] + [each for each in skill if each not in draft["sections"]]
        provider = endpoints.provider_of(endpoints.with_model(self.request.endpoint, model))
        system = await self._system(sections, {"agent_name": self.request.agent_name, "provider": provider})
        return {"model": model, "system": system, "tools": tools, "context": context, "prompt": prompt}

    async def _prompt(self, prompt: str, conversation: Conversation) -> tuple[str, str]:
        is_new = conversation.is_new
        count = {"message_count": len(conversation.stored_messages)}
        title = title_of(prompt) if is_new else conversation.title
        await self._fire("session_start" if is_new else "session_restore", {**count, "title": title})
        fields = {**count, "is_new_session": is_new, "injected_context": ""}
        context = await self._fire("conversation_start", fields, "injected_context")
        fields = {"user_content": prompt, "modified_content": prompt}
        return context, await self._fire("user_prompt", fields, "modified_content") or prompt

    async def _groups(self, tools: dict[str, list[str]]) -> list[str]:
        kept = []
        for index, (group, names) in enumerate(tools.items()):
            fields = {"capability": group, "available": bool(names), "agent_name": self.request.agent_name}
            if await self._fire("capability_check", fields, "available", index):
                kept.append(group)
        return kept

    async def _model(self, model: str) -> tuple[str, list[Section]]:
        endpoint = replace(self.request.endpoint, model=model)
        name = split(endpoint)[1]
        fields = {"provider": endpoints.provider_of(endpoint), "model": name, "provider_template": ""}
        fields["agent_name"] = self.request.agent_name
        place = self.scope.child("provider_select")
        chosen = await self.hooks.fire(place, "provider_select", fields, "model", "provider_template")
        if chosen["model"] != name:
            model = endpoints.with_model(endpoint, chosen["model"]).model
        if chosen["provider_template"] not in self.profiles.skills:
            return model, []
        try:
            return model, [skill_section(self.profiles, chosen["provider_template"])]
        except SetupError as error:
            log.warning("the skill that provider_select named was left out", error=str(error))
            return model, []

    async def _system(self, sections: list[Section], about: dict[str, Json]) -> str:
        revised = []
        for index, section in enumerate(sections):
            fields = {**about, "section_name": section["name"], "section_content": section["content"]}
            if content := await self._fire("template_section", fields, "section_content", index):
                revised.append(Section(name=section["name"], content=content))
        composed = await self._fire("prompt_compose", {**about, "sections": revised}, "sections")
        system = joined(*(section["content"] for section in composed))
        return str(await self._fire("system_prompt", {**about, "system_prompt": system}, "system_prompt"))

    async def _fire(
        self, name: str, fields: dict[str, Json], read: str = "session_id", index: int = 0
    ) -> Json:
        return (await self.hooks.fire(self.scope.child(f"{name}.{index}"), name, fields, read))[read]
