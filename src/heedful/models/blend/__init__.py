"""The default model: ALS, HTPF and walks, combined by weights learned from the training rows."""

from heedful.models.blend.model import Blend

__all__ = ["Blend"]
