"""Holds the journal against what the soak did and what the model saw."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence

from tests.rig.bench import Json
from tests.soak.trials import NEW_CONVERSATION, TAG, Fault, Outage, Trial

# How far an agent on a loaded machine may be behind the model, or the model behind the agent.
LAG = 3.0
# A completion this long after the model's last byte was as good as missed.
LATE = 20.0


class Judge:
    def __init__(
        self,
        trials: Sequence[Trial],
        events: Sequence[Json],
        truth: Callable[[str], list[Json]],
        outages: Sequence[Outage],
    ) -> None:
        self._trials, self._truth, self._outages = trials, truth, outages
        self.completions = [event for event in events if event["type"] == "unified_completion"]
        self._starts = Counter(e["turn"] for e in events if e["type"] == "turn_started")
        self._ends: defaultdict[str, list[Json]] = defaultdict(list)
        for event in self.completions:
            tags = TAG.findall(event["prompt"] or "") if event["origin"] != "sent" else []
            self._ends[tags[0] if tags else event["turn"]].append(event)
        self.unpasted = 0
        """Turns left `unconfirmed` by a daemon that died between journalling and pasting."""
        self.unwatched = 0
        """A person's turns that came and went while there was no daemon."""

    def faults(self) -> list[Fault]:
        faults = [
            Fault(f"{trial.tag} ({trial.scene}, {trial.turn or 'a person'})", why)
            for trial in self._trials
            for why in self._of_trial(trial)
        ]
        return [*faults, *self._phantoms(), *self._out_of_place()]

    def _of_trial(self, trial: Trial) -> Iterator[str]:
        seen, ends = self._truth(trial.tag), self._ends[trial.turn or trial.tag]
        yield from _delivery(trial, seen)
        if trial.erased:
            yield from ["an erased draft became a turn"] * bool(seen or ends)
        elif len(ends) > 1:
            yield f"doubled: {len(ends)} completions"
        elif ends:
            yield from self._attribution(trial, ends[0])
            yield from self._ending(trial, ends[0], seen)
        elif trial.origin == "human" and seen and self._unwatched(seen[0]["t"], seen[-1]["t"]):
            self.unwatched += 1
        else:
            yield "missed: no completion"

    def _attribution(self, trial: Trial, end: Json) -> Iterator[str]:
        for name in ("agent", "origin", "prompt"):
            if str(end[name]).strip() != getattr(trial, name):
                yield f"misattributed: its {name} is {end[name]!r}"
        if set(TAG.findall(end["reply"])) - {trial.tag}:
            yield f"misattributed: its reply is {end['reply']!r}"
        if end["steered"]:
            yield "said to be steered, though nobody added to it"
        if (starts := self._starts[end["turn"]]) > 1:
            yield f"doubled: started {starts} times"

    def _ending(self, trial: Trial, end: Json, seen: list[Json]) -> Iterator[str]:
        status, at = end["status"], end["time"]
        final = next((entry["t"] for entry in seen if entry["event"] == "final"), math.inf)
        wrong = f"wrong status: {status} on {end['evidence']}"
        if status == "completed" == trial.status and not trial.command:
            if at < final:
                yield f"early: completed on {end['evidence']} before the model's last byte"
            elif end["reply"].split() != trial.reply.split():
                yield f"wrong reply: {end['reply']!r} on {end['evidence']}"
            elif at > final + LATE and not self._down(final, at):
                yield f"late: {at - final:.0f} s after the model's last byte"
            denied = trial.refused or (trial.gated and trial.upset)
            if trial.witness and not denied and not trial.witness.exists():
                yield "completed, though its tool never ran"
        elif status == "failed" == trial.status:
            if not seen or at < seen[-1]["t"]:
                yield "early: failed before the model's last refusal"
            elif "scripted failure" not in (end["error"] or "").lower():
                yield f"wrong error: {end['error']!r}"
        elif status == "unconfirmed":
            typed = at - end["duration"]
            killed = any(o.began - LAG < typed < o.ended for o in self._outages)
            if seen or self._starts[end["turn"]] or not killed:
                yield wrong
            else:
                self.unpasted += 1
        elif status == "undelivered":
            yield from [wrong] * bool(seen or trial.upset != "exited")
        elif status == trial.upset or (status == "interrupted" and trial.refused):
            if status == trial.upset and not trial.refused and at < trial.upset_at:
                yield f"early: {status} before anyone had upset it"
            if final + LAG < trial.upset_at < math.inf:
                yield f"{wrong}, though it had finished long before"
            if seen and seen[-1]["t"] > at + LAG:
                yield f"early: {status} on {end['evidence']}, and the agent went on"
        elif status != trial.status:
            yield f"{wrong} ({end['error']})"

    def _phantoms(self) -> Iterator[Fault]:
        known = {trial.turn or trial.tag for trial in self._trials}
        for key in self._ends.keys() - known:
            for end in self._ends[key]:
                said = {name: end[name] for name in ("origin", "status", "prompt", "evidence")}
                yield Fault(f"{end['agent']} ({end['turn']})", f"phantom turn: {said}")
        for turn in self._starts.keys() - {end["turn"] for end in self.completions}:
            yield Fault(turn, "missed: it started and never ended")
        for entry in self._truth(""):
            yield Fault("the model", f"got a prompt that nobody sent: {entry['prompt']!r}")

    def _out_of_place(self) -> Iterator[Fault]:
        owners: dict[str, str] = {}
        for end in self.completions:
            conversation, agent = end["conversation"], end["agent"]
            if conversation and (owner := owners.setdefault(conversation, agent)) != agent:
                yield Fault(f"{agent} ({end['turn']})", f"misattributed: {owner}'s conversation")
        current: dict[str, str] = {}
        left: set[str | None] = set()
        for end in self.completions:
            if end["prompt"] in NEW_CONVERSATION.values() and end["agent"] in current:
                left.add(current[end["agent"]])
            elif end["status"] == "completed" and end["conversation"]:
                current[end["agent"]] = end["conversation"]
                if end["conversation"] in left:
                    yield Fault(end["turn"], "misattributed: to a conversation that was left")
        asked_at: dict[str, float] = {}
        for trial in self._trials:
            if trial.turn and (seen := self._truth(trial.tag)):
                if seen[0]["t"] < asked_at.get(trial.agent, 0):
                    yield Fault(trial.tag, "typed before the turn ahead of it had ended")
                asked_at[trial.agent] = seen[-1]["t"]

    def _down(self, began: float, ended: float) -> bool:
        return any(outage.began < ended and began < outage.ended for outage in self._outages)

    def _unwatched(self, began: float, ended: float) -> bool:
        return any(o.began - LAG < began and ended < o.ended + LAG for o in self._outages)


def _delivery(trial: Trial, seen: list[Json]) -> Iterator[str]:
    for prompt in {entry["prompt"].strip() for entry in seen} - {trial.prompt}:
        yield f"merged or altered: the model got {prompt[:200]!r}"
    asked = sum(entry["event"] == "request" and not entry["tool_results"] for entry in seen)
    if asked > trial.attempts:
        yield f"typed twice: the model got it {asked} times"
    runs = trial.witness.read_text().count("\n") if trial.witness and trial.witness.exists() else 0
    if runs > (not trial.refused):
        yield f"its tool ran {runs} times" + ", though it was refused" * trial.refused
