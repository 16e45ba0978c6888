"""What every study of the batch models hands back."""

import json
from abc import ABC, abstractmethod
from collections.abc import Sequence

from heedful.data.ids import Json
from heedful.studies.tables import Table, paragraph, plain_text


class Result(ABC):
    """Prints as its tables and conclusion, and gives the same figures as JSON."""

    method: Sequence[str]

    @property
    @abstractmethod
    def conclusion(self) -> list[str]:
        """Plain sentences, the most important first."""

    @abstractmethod
    def tables(self) -> list[Table]: ...

    @abstractmethod
    def figures(self) -> dict[str, Json]:
        """The numbers behind the tables, unrounded, as plain lists and dictionaries."""

    def to_dict(self) -> dict[str, Json]:
        return {"conclusion": self.conclusion, **self.figures(), "method": list(self.method)}

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=2, allow_nan=False)

    def markdown(self) -> str:
        parts = [table.markdown() for table in self.tables()]
        return "\n\n".join([*parts, *map(paragraph, self.conclusion), paragraph(self._small_print)])

    def __repr__(self) -> str:
        return self._text(self.conclusion)

    def _text(self, ending: Sequence[str]) -> str:
        return f"{paragraph(self._small_print)}\n\n{plain_text(self.tables(), ending)}"

    @property
    def _small_print(self) -> str:
        return " ".join(self.method)
