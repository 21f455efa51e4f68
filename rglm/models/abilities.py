"""What a fit can do, and how it refuses a verb that needs more."""

from rglm.design.rows import NoRows
from rglm.errors import GLMError
lazy from rglm.models.fitted import Fitted

# mypy: disable-error-code="misc"
# (Each `self` is a `Fitted`, of which this class is a base.)


class Abilities:
    """A part of `Fitted`."""

    @property
    def is_least_squares(self: Fitted) -> bool:
        """Whether the fit minimises a sum of squares, and nothing else."""
        return self.family.linear and not (self.mixed or self.smoothing)

    @property
    def has_one_predictor(self: Fitted) -> bool:
        """Whether each row has one linear predictor and one residual."""
        return self.design.outputs == 1 and not self.family.has_classes

    @property
    def has_leverages(self: Fitted) -> bool:
        """Whether the rows are also independent."""
        return self.has_one_predictor and not self.mixed

    @property
    def has_random_effects(self: Fitted) -> bool:
        """Whether it has any: a mixed model's, or those among an additive model's terms."""
        return bool(self.mixed) or self.recipe.has_random_smooths

    def require_no_smoothing(self: Fitted, verb: str, advice: str) -> None:
        """Refuse a verb that takes the estimate to maximise a likelihood with no such penalty."""
        if self.smoothing:
            raise GLMError(
                f"{verb} is not available for a gam, whose estimates are penalised by an amount "
                f"that the data chose. {advice}"
            )

    def require_written_out(self: Fitted, verb: str, advice: str = "For that,") -> None:
        """Refuse a verb that needs the covariance of effects which are absorbed."""
        if self.absorbed:
            raise GLMError(
                f"{verb} needs the covariance of the absorbed effects, which the fit never forms. "
                f"{advice} write the factors as terms, with no bar."
            )

    def require_independence(self: Fitted, verb: str, advice: str = "") -> None:
        """Refuse a verb that takes the rows to be independent, if random effects tie them."""
        if self.mixed:
            raise GLMError(
                f"{verb} is not defined for a mixed model, whose rows share random effects. "
                f"{advice}".strip()
            )

    def require_leverages(self: Fitted, verb: str, advice: str = "") -> None:
        """Refuse a verb that needs them."""
        self.require_independence(verb)
        if not self.has_leverages:
            raise GLMError(
                f"{verb} is not defined for this {self.family.name} fit: a row has several linear "
                f"predictors or residuals. {advice}".strip()
            )

    def require_rows(self: Fitted, in_memory: bool = False) -> None:
        """Refuse a verb that needs the rows, if the fit was loaded or they are in partitions."""
        if isinstance(self.rows, NoRows):
            self.rows.refuse()
        if in_memory and not self.design.in_memory:
            self.data.to_pandas()  # which refuses
