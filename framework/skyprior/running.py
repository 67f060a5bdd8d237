"""Carry out a plan: compile, sample, assemble the result and review it."""

import time

import attrs
import numpy as np
from xarray import DataTree

from skyprior.batches import BatchPrograms
from skyprior.catalogue import fit_catalogue
from skyprior.chains import ChainPrograms
from skyprior.diagnostic import Finding
from skyprior.loop import Progress, sample
from skyprior.plan import Plan
from skyprior.result import assemble, draw_groups, record_findings
from skyprior.review import guarded, review
from skyprior.sampler import WeightedSampler
from skyprior.target import Target
from skyprior.weighted import sample_weighted


def carry_out(plan: Plan, progress: Progress) -> DataTree:
    """The result, with its findings."""
    target = Target.of(plan.problem)
    if plan.sampler.warmup < 0:
        sampler = attrs.evolve(
            plan.sampler, warmup=100 if target.parameterisation.nearly_normal else 300
        )
        plan = attrs.evolve(plan, sampler=sampler)
    kind = BatchPrograms if isinstance(plan.sampler, WeightedSampler) else ChainPrograms
    programs = kind(target, plan.sampler)
    began = time.monotonic()
    if plan.problem.is_catalogue:
        groups, stop = fit_catalogue(plan, programs, progress), "by object"
    else:
        seed = np.random.SeedSequence(plan.seed)
        if isinstance(programs, BatchPrograms):
            (samples,) = sample_weighted(programs, np.zeros(1, int), [seed])
        else:
            samples = sample(programs, seed, progress)
        groups, stop = draw_groups(plan.problem, samples), samples.stop
    result = assemble(plan.problem, groups, plan.settings(), stop, time.monotonic() - began)

    def add_reports(result: DataTree) -> list[Finding]:
        rng = np.random.default_rng([plan.seed, 1])
        for name, group in plan.problem.model.report(result, plan.problem.data, rng).items():
            result[name] = DataTree(group)
        return []

    found = guarded("report", add_reports, result)
    record_findings(result, [*review(result, plan.problem.model, plan.diagnostics), *found])
    return result
