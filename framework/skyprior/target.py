"""The posterior as a sampler sees it: a log density over one flat, unbounded vector."""

from typing import Any, NamedTuple

import attrs
import numpy as np

from skyprior.lazy import Array, Arrays, jnp
from skyprior.model import Parameterisation
from skyprior.priors import Rescaled
from skyprior.problem import Problem
from skyprior.transforms import PlainParameterisation


class Terms(NamedTuple):
    """The parts of the log density at one position."""

    params: Arrays
    log_prior: Array
    log_jacobian: Array
    log_likelihood: Array


@attrs.frozen(eq=False)
class Target:
    """A posterior. All that depends on the data's values is in `arrays`, an argument of jit."""

    problem: Problem
    parameterisation: Parameterisation
    arrays: Any

    @classmethod
    def of(cls, problem: Problem) -> "Target":
        """Use the model's own parameterisation, if it has one."""
        chosen = problem.model.parameterisation(problem.data, problem.sampled)
        chosen = chosen or PlainParameterisation(problem)
        scales = {
            name: (np.asarray(prior.loc, float), np.asarray(prior.scale, float))
            for name, prior in problem.priors.items()
            if isinstance(prior, Rescaled)
        }
        return cls(problem, chosen, {"data": chosen.arrays, "scales": scales})

    def bound_to(self, arrays: Any) -> "Target":
        """The same posterior, reading these (usually traced) arrays."""
        return attrs.evolve(self, arrays=arrays)

    @property
    def size(self) -> int:
        """The length of a position."""
        return self.parameterisation.size

    def terms(self, position: Array) -> Terms:
        """The prior and the likelihood apart, for samplers that temper."""
        data = self.arrays["data"]
        params, log_jacobian = self.parameterisation.place(position, data)
        log_prior = jnp.sum(self.problem.model.log_population(params, data))
        for name, prior in self.problem.priors.items():
            if isinstance(prior, Rescaled):
                loc, scale = self.arrays["scales"][name]
                prior = attrs.evolve(prior, loc=loc, scale=scale)
            log_prior += jnp.sum(prior.log_density(params[name]))
        log_likelihood = self.parameterisation.log_likelihood(params, data)
        return Terms(params, log_prior, log_jacobian, log_likelihood)

    def log_density(self, position: Array) -> Array:
        """The log posterior density of a position, up to the evidence."""
        terms = self.terms(position)
        return terms.log_prior + terms.log_jacobian + terms.log_likelihood

    def values(self, position: Array) -> Arrays:
        """The parameters and derived quantities at a position."""
        data = self.arrays["data"]
        params, _ = self.parameterisation.place(position, data)
        return {**params, **self.problem.model.derived(params, data)}
