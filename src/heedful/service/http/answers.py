"""What the routes send back."""

import builtins
from datetime import date
from typing import Any, Literal

from pydantic import BaseModel, Field

AnyId = str | int


class Problem(BaseModel):
    detail: str
    field: str | None = Field(description="Where in the request the fault lies, if it has a place.")


class Reason(BaseModel):
    aspect: str
    signal: str = Field(description="One of the model's signals, an attribute, or `click rate`.")
    contribution: float
    reason: str
    users: list[AnyId]
    items: list[AnyId]


class Item(BaseModel):
    item: AnyId
    title: str | None = None
    attributes: dict[str, float | bool | str | list[str | float] | None] | None = None


class ScoredItem(Item):
    score: float | None = Field(description="Null for an item that is not known.")
    reasons: list[Reason] | None = None


class Items(BaseModel):
    items: list[Item]


class Hidden(BaseModel):
    items: list[Item]
    total: int


class ItemList(BaseModel):
    items: builtins.list[ScoredItem]
    list: str = Field(description="This list's id, to give back in a `choice` event.")
    arm: Literal["heedful", "holdback", "guests"]
    notes: builtins.list[str] = Field(description="What was passed over, such as unknown items.")


class Recommendations(ItemList):
    basis: Literal["history", "follows", "popular"]


class ScoredUser(BaseModel):
    user: AnyId
    score: float


class ScoredUsers(BaseModel):
    users: list[ScoredUser]


class Explanation(BaseModel):
    score: float = Field(description="The served score: the sum of the contributions.")
    reasons: list[Reason]


class Trait(BaseModel):
    attribute: str
    kind: str
    ideal: float | None
    low: float | None = Field(description="With `high`, the uncertainty of the ideal.")
    high: float | None
    fine_from: float | None = Field(description="With `fine_to`, the range that suits them.")
    fine_to: float | None
    favourite: str | None
    weight: float
    confidence: float | None
    choices: int
    summary: str


class Profile(BaseModel):
    attributes: list[Trait]


class RatedItem(Item):
    rating: float | None


class Person(BaseModel):
    known: bool
    ratings: list[RatedItem]
    follows: list[AnyId]
    dislikes: list[Item]
    blocks: list[AnyId]
    totals: dict[str, int] = Field(description="The whole length of each of those four lists.")


class People(BaseModel):
    users: list[str]


class Receipt(BaseModel):
    accepted: int = Field(description="Events that were new.")
    duplicates: int = Field(description="Events that had been stored before.")
    notes: list[str] = Field(description="What was passed over, and why.")


class Erased(BaseModel):
    erased: bool = Field(description="Whether anything was held on the person.")
    events: int


class Health(BaseModel):
    status: Literal["ok"]


class Readiness(BaseModel):
    status: Literal["ready", "behind"]
    database: Literal["up", "down"]


class Attribute(BaseModel):
    name: str
    kind: str = Field(description="Such as number, boolean or category.")
    low: float | None = None
    high: float | None = None
    middle: float | None = None
    levels: list[str] | None = None


class Refit(BaseModel):
    outcome: str = Field(description="swapped, rejected or failed.")
    time: float
    detail: str | None


class Refits(BaseModel):
    fitted_at: float | None = Field(description="Unix time, or null before the first fit.")
    age_seconds: float | None
    events_since_fit: int
    automatic: bool
    running: bool
    counts: dict[str, int] = Field(description="Refits so far, by their outcome.")
    last: Refit | None


class Model(BaseModel):
    label: str
    lineage: str = Field(description="Changes when another model file is swapped in.")
    summary: dict[str, Any]
    attributes: list[Attribute]
    refits: Refits


class Interval(BaseModel):
    mean: float | None
    low: float | None
    high: float | None


class Estimate(Interval):
    model: str


class Arm(BaseModel):
    arm: str
    people: int
    lists: int = Field(description="Lists that were recorded as shown.")
    clicks: int = Field(description="Those from which something was chosen.")
    purchases: int = Field(description="Purchases of anything, within a week of a list.")
    click_rate: Interval
    purchases_per_person: Interval


class ArmOnDay(Arm):
    day: date


class Difference(BaseModel):
    measure: Literal["clicks", "purchases"]
    arm: str
    against: str
    lift: Interval = Field(description="0.2 where the arm's rate is a fifth higher.")
    real: bool


class Outcomes(BaseModel):
    days: int
    conclusion: str
    real: bool = Field(description="Whether any difference is more than chance would give.")
    arms: list[Arm]
    differences: list[Difference]
    by_day: list[ArmOnDay]


class Evaluation(BaseModel):
    state: Literal["none", "running", "done", "failed"]
    time: float | None = Field(None, description="Unix time at which it reached this state.")
    metric: str | None = None
    models: list[Estimate] = []
    conclusion: list[str] = []
    method: list[str] = []


class RouteTraffic(BaseModel):
    route: str
    requests: int
    refused: int
    failed: int
    mean_ms: float
    p99_within_ms: float | None


class Traffic(BaseModel):
    database: Literal["up", "down"]
    position: int = Field(description="The number of entries in the log that have been applied.")
    routes: list[RouteTraffic]
