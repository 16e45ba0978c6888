"""A description of a state, for people and for the service."""

from heedful.data.ids import Json
from heedful.models.registry import settings_of
from heedful.state.state import State


def summary(state: State) -> dict[str, Json]:
    community, feedback = state.community, state.community.feedback
    facts = state.scorer.fitted().facts if state.fitted else {}
    return {
        "model": state.model.name,
        "settings": settings_of(state.model),
        "fitted": state.fitted,
        "fit": {name: facts[name] for name in facts if name not in ("users", "items")},
        "feedback": feedback.kind,
        **({} if feedback.adds else {"scale": feedback.top}),
        **({"lowest": feedback.lowest} if feedback.lowest else {}),
        **({"events": list(feedback.events.words)} if feedback.events.words else {}),
        "users": len(state.users) - state.users.texts.count(""),
        "items": len(state.items) - len(state.removed),
        "hidden": len(state.controls.hidden),
        "ratings": int(community.ratings.degrees().sum()),
        "follows": int(community.follows.degrees().sum()),
        "times": community.order == "time",
        "titles": state.catalogue.titles is not None,
        "attributes": dict(state.catalogue.kinds),
        "profiles": 0 if state.profiles is None else len(state.profiles),
    }
