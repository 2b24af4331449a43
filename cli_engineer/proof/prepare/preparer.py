"""Decides which environment each version of a change runs with, and has it made where the user allows that.

The user's environment...                      Ours is...
has all that the tests need                    not used
lacks some of that, or is none of their own    used if it is in the cache, or else made with the user's leave
lacks what the change itself has added         the same, and without it nothing can be told
"""

from contextlib import ExitStack
from dataclasses import replace
from typing import NamedTuple

from cli_engineer.config.settings import Settings
from cli_engineer.core.bus import Span
from cli_engineer.core.records.checks import Check, CheckResult, Outcome, Source
from cli_engineer.core.storage import digest
from cli_engineer.core.text import listed
from cli_engineer.proof.change import ChangeSet
from cli_engineer.proof.checks.discovery import packages_holding
from cli_engineer.proof.prepare import recipes
from cli_engineer.proof.prepare.job import Job, PackageFiles
from cli_engineer.proof.prepare.making import InstallFailed, Making
from cli_engineer.proof.prepare.outcome import Preparation, Setback, failure_in_words, is_out_of_our_hands, not_allowed
from cli_engineer.proof.prepare.store import Store
from cli_engineer.sandbox.proxy import Address, Reach
from cli_engineer.toolchains.preparing import Prepared, Provision, Setup
from cli_engineer.toolchains.registry import gather, toolchains
from cli_engineer.toolchains.toolchain import Toolchain
from cli_engineer.workspace.commands.indexes import how_to_allow
from cli_engineer.workspace.commands.shell import Shell

_MOST_NAMED = 3


class _Supply(NamedTuple):
    """What one job has come to. If it has none of these, the user's own environment will do."""

    prepared: Prepared | None = None
    failure: CheckResult | None = None
    lacks_leave: bool = False


class Preparer:
    """Serves one run or one proof. No install is tried twice."""

    def __init__(self, shell: Shell, settings: Settings, cleanup: ExitStack, only_reuses: bool = False) -> None:
        self._shell = shell
        self._settings = settings
        self._only_reuses = only_reuses
        self.store = Store(shell.site().origin, cleanup)
        self.recipe = recipes.recall(shell.site().origin)
        self._supplies: dict[str, _Supply] = {}
        """By the keys of their jobs."""

    def prepare(self, span: Span, change: ChangeSet, with_the_old: bool = True) -> Preparation:
        """The shell's commands have the new code's provision from then on."""
        preparation = Preparation()
        new: list[Prepared | None] = []
        old: list[Prepared | None] = []
        for job in self.jobs(change):
            old_job = self._as_it_was(job)
            preparation.misfit = preparation.misfit or job.needs.misfit
            new.append(self._for_the_new_code(span, job, old_job, preparation))
            if old_job is job or not with_the_old or preparation.hindrance:
                old.append(new[-1])
            elif old_job:
                old.append(self._for_the_old_code(span, old_job, job, new[-1], preparation))
            else:
                old.append(None)
        preparation.provision = self._shell.provision = Provision(tuple(filter(None, new)))
        if old != new:
            spare = [prepared for prepared in preparation.provision.own if prepared not in old]
            preparation.before = Provision(tuple(filter(None, old)), tuple(spare))
        return preparation

    def try_a_recipe(self, span: Span, change: ChangeSet, commands: tuple[str, ...]) -> None:
        """It serves this run in any case, so that a failure is heard of. It is remembered only if it works."""
        self.recipe = commands
        job = self._job_of_the_recipe(PackageFiles(change, "", {}))
        if self._obtain(span, job, may_ask=True).prepared:
            recipes.remember(change.workspace.origin, commands)

    def keep_to(self, provision: Provision, change: ChangeSet) -> None:
        """For a new project that has been given its lock files, which say no more than what is installed."""
        for job, prepared in zip(self.jobs(change), provision.own, strict=False):
            self._supplies[job.key] = _Supply(replace(prepared, lock_files=()))

    def jobs(self, change: ChangeSet) -> list[Job]:
        """For the top of the project, and for each package that the change is in."""
        top = PackageFiles(change, "", {})
        if change.workspace.from_scratch:
            downloads = [step for step in gather(lambda t: t.running.setup(top)) if step.downloads]
            return [Job.of_commands(top, downloads)] if downloads else []
        jobs = [self._job_of_the_recipe(top)] if self.recipe else []
        for package in ("", *packages_holding(change.new_files, change.workspace.root)):
            files = PackageFiles(change, package, {}) if package else top
            for toolchain in toolchains():
                is_covered = any(toolchain in job.ecosystems and job.covers(package) for job in jobs)
                if not is_covered and (job := self._job_by_the_rules(files, toolchain)):
                    jobs.append(job)
        return jobs

    def in_the_cache(self, job: Job) -> Prepared | None:
        """Not one that had to do without a host which it may reach now."""
        allowed = Reach(tuple(map(Address.of, self._settings.allow_host)))
        for prepared in self.store.whole_ones(job.key):
            if not any(self._settings.allow_network or allowed.admits(Address.of(host)) for host in prepared.refused):
                return prepared
        return None

    def _job_by_the_rules(self, files: PackageFiles, toolchain: Toolchain) -> Job | None:
        needs = toolchain.preparing.needs(files, self._shell.site(files.package))
        return Job(files, (toolchain,), needs) if needs else None

    def _job_of_the_recipe(self, files: PackageFiles) -> Job:
        return replace(Job.of_commands(files, [Setup(command) for command in self.recipe]), is_a_recipe=True)

    def _as_it_was(self, job: Job) -> Job | None:
        """The job itself, unless the change is to a file that it is made from. None if nothing was declared."""
        change = job.files.change
        if change.workspace.from_scratch:
            return None
        if not any(map(job.is_made_from, change.old_files)):
            return job
        files = PackageFiles(change, job.files.package, change.old_files)
        old = replace(job, files=files) if job.is_a_recipe else self._job_by_the_rules(files, job.ecosystems[0])
        return job if old and (old.key, old.needs.requirements) == (job.key, job.needs.requirements) else old

    def _for_the_new_code(self, span: Span, job: Job, old: Job | None, preparation: Preparation) -> Prepared | None:
        added = job.unmet_beyond(old)
        is_needed = bool(job.needs.missing or added)
        if not (is_needed or job.needs.would_gain or job.locks_other_versions_than(old)) or not job.matters:
            return None
        is_decisive = bool(added or (is_needed and not job.needs.has_an_environment))
        if job.needs.hindrance:
            preparation.setbacks.append(Setback(job.needs.hindrance, is_decisive))
            return None
        prepared, failure, lacks_leave = self._obtain(span, job, may_ask=is_needed)
        if job.is_a_recipe:
            preparation.notes.append(recipes.in_words(job.files.change.workspace.origin, self.recipe))
        if failure:
            is_its_fault = old is not job and bool(added) and not is_out_of_our_hands(failure)
            preparation.setbacks.append(Setback(failure_in_words(failure), is_decisive, failure, is_its_fault))
        elif lacks_leave:
            preparation.would_install = True
            if added:
                preparation.setbacks.append(Setback(not_allowed(added), is_decisive, _not_run(job.needs.steps[0])))
        elif prepared and prepared.refused:
            preparation.notes.append(f"{how_to_allow(prepared.refused)}.")
        if prepared and added and job.needs.has_an_environment:
            preparation.notes.append(f"Your own environment lacks {listed(added, _MOST_NAMED)}, and was left as it is.")
        return prepared

    def _for_the_old_code(
        self, span: Span, job: Job, new: Job, newer: Prepared | None, preparation: Preparation
    ) -> Prepared | None:
        dropped = job.unmet_beyond(new)
        if not (
            dropped or (newer and (job.needs.missing or job.needs.would_gain or job.locks_other_versions_than(new)))
        ):
            return None
        prepared, failure, lacks_leave = self._obtain(span, job, may_ask=False)
        if dropped and (failure or lacks_leave):
            reason = "its own could not be installed" if failure else "--install would give it its own"
            preparation.notes.append(f"The old code ran without {listed(dropped, _MOST_NAMED)}: {reason}.")
        return prepared or newer

    def _obtain(self, span: Span, job: Job, may_ask: bool) -> _Supply:
        if job.key in self._supplies:
            return self._supplies[job.key]
        if not job.fills_a_store and (prepared := self.in_the_cache(job)):
            return self._supplies.setdefault(job.key, _Supply(prepared))
        lacking = listed([*job.needs.missing, *job.needs.outdated], _MOST_NAMED)
        has_leave = self._shell.installs_unasked
        if self._only_reuses or not (
            has_leave or (may_ask and self._shell.may_install(span, f"The tests need {lacking}."))
        ):
            return _Supply(lacks_leave=True)
        return self._supplies.setdefault(job.key, self._make(span, job))

    def _make(self, span: Span, job: Job) -> _Supply:
        reach = digest(repr((self._settings.allow_network, sorted(self._settings.allow_host))).encode())[:6]
        making = Making(span, job, self._shell, self._settings.check_timeout)
        try:
            prepared = self.store.obtain(span, f"{job.key}-{reach}", making.make)
        except InstallFailed as failed:
            return _Supply(failure=failed.result)
        if job.fills_a_store and not job.files.change.workspace.from_scratch:
            self.store.discard(prepared)
            return _Supply()
        return _Supply(prepared)


def _not_run(step: Setup) -> CheckResult:
    check = Check(command=step.command, source=Source.MANIFEST, title=step.typed, folder=step.folder)
    return CheckResult(check=check, outcome=Outcome.NOT_ALLOWED)
