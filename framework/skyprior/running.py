"""Carry out a plan: compile, sample, assemble the result and review it."""

import time

import numpy as np
from xarray import DataTree

from skyprior.catalogue import fit_catalogue
from skyprior.loop import Progress, sample
from skyprior.plan import Plan
from skyprior.programs import Programs
from skyprior.result import assemble, draw_groups, record_findings
from skyprior.review import review
from skyprior.target import Target


def carry_out(plan: Plan, progress: Progress) -> DataTree:
    """The result, with its findings."""
    programs = Programs(Target.of(plan.problem), plan.sampler)
    began = time.monotonic()
    if plan.problem.is_catalogue:
        groups, stop = fit_catalogue(plan, programs, progress), "by object"
    else:
        samples = sample(programs, np.random.SeedSequence(plan.seed), progress)
        groups, stop = draw_groups(plan.problem, samples), samples.stop
    result = assemble(plan.problem, groups, plan.settings(), stop, time.monotonic() - began)
    record_findings(result, review(result, plan.problem.model, plan.diagnostics))
    return result
