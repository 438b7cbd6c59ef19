"""`run`: ask the planner, start that Dagster run, and ask again."""

import time
from collections.abc import Callable
from contextlib import ExitStack

import dagster as dg

from skin_epi_assets.errors import SkinEpiError
from skin_epi_assets.pipeline.graph import GROUPS, definitions_of, executor, next_request
from skin_epi_assets.pipeline.instance import (
    batching_events,
    forget_old_runs,
    live_runs,
    open_instance,
    process_tag,
)
from skin_epi_assets.pipeline.planner import Plan, Request
from skin_epi_assets.pipeline.run_requests import register_partitions, run_tags
from skin_epi_assets.pipeline.study_asset import plan_study
from skin_epi_assets.pipeline.workers import start_workers
from skin_epi_assets.study.folder import Study
from skin_epi_assets.study.inputs import last_change

_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def update(
    study: Study,
    *,
    only: str | None = None,
    retries: bool = True,
    publishes: bool = True,
    settles: bool = False,
    instance: dg.DagsterInstance | None = None,
    on_wait: Callable[[], object] = lambda: None,
) -> Plan:
    """Brings the study, or one group and its upstream, up to date.

    `retries` tries failed work once more. `settles` waits, before each run, for files to stop arriving.
    """
    if only and only not in GROUPS:
        raise SkinEpiError(f"There is no group {only}; choose from {', '.join(GROUPS)}.")

    def choose(plan: Plan) -> Request | None:
        return next_request(study, plan, only) if publishes else plan.next_request(only)

    with study.writing(on_wait):
        plan = _plan(study, settles)
        if retries:
            plan = _forget_failures(study, plan, only)
        return _run_until_done(study, plan, choose, instance, settles)


@dg.resource(required_resource_keys={"study"}, description="Computes an asset's stale upstream.")
def catch_up(context: dg.InitResourceContext) -> Callable[[str], Plan]:
    study: Study = context.resources.study

    def upstream_of(asset: str) -> Plan:
        def choose(plan: Plan) -> Request | None:
            return plan.request_among(plan.ancestors([asset]) if asset in plan.states else plan.states)

        return _run_until_done(study, _plan(study, settles=True), choose, context.instance, settles=True)

    return upstream_of


def seconds_to_settle(study: Study) -> float:
    # A change time in the future comes from a file server's clock, and must not hold things up for ever.
    quiet = abs(time.time() - last_change(study.root))
    return max(0, study.settings().automation.settle_seconds - quiet)


def _plan(study: Study, settles: bool) -> Plan:
    while settles and (seconds := seconds_to_settle(study)):
        time.sleep(min(seconds, 5))
    return plan_study(study)


def _run_until_done(
    study: Study,
    plan: Plan,
    choose: Callable[[Plan], Request | None],
    instance: dg.DagsterInstance | None,
    settles: bool,
) -> Plan:
    request = choose(plan)
    if request is None:
        return plan
    # What a killed run left behind may be the very thing that fills the disk.
    study.store.clear_leftovers()
    start_workers(study)
    with ExitStack() as stack:
        instance = instance or stack.enter_context(open_instance(study))
        live_runs(instance)
        while request:
            with batching_events(study):
                register_partitions(instance, plan)
                error = _execute(study, instance, request)
            plan = _plan(study, settles)
            last, request = request, choose(plan)
            if request == last:
                raise SkinEpiError(error or f"{', '.join(last.assets)} ran, but is still stale.")
        forget_old_runs(study, instance)
    return plan


def _forget_failures(study: Study, plan: Plan, only: str | None) -> Plan:
    wanted = plan.with_upstream(only) if only else plan.states
    failed = [
        receipt
        for receipt in plan.current_receipts()
        if receipt.status == "failed" and receipt.asset in wanted
    ]
    for receipt in failed:
        study.receipts.remove(receipt)
    return plan_study(study) if failed else plan


def _execute(study: Study, instance: dg.DagsterInstance, request: Request) -> str | None:
    """Returns the cause of the run's first failure."""
    result = dg.materialize(
        definitions_of(request),
        instance=instance,
        resources={"study": study, "executor": executor, "catch_up": catch_up},
        tags=run_tags(instance, request) | process_tag(),
        run_config=_QUIET,
        raise_on_error=False,
    )
    causes = []
    for event in result.all_events:
        if error := getattr(event.event_specific_data, "error", None):
            while error.cause and error.cls_name.startswith("Dagster"):
                error = error.cause
            if error.cls_name in ("DagsterExecutionInterruptedError", "KeyboardInterrupt"):
                raise KeyboardInterrupt
            causes.append(str(error.message).split(": ", 1)[-1].strip())
    return next(iter(causes), None)
