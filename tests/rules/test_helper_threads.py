"""A thread that waits for a copy that a library's helper thread makes, in the order of calls that JAX shows."""

import pytest

from support.cases import analyze, only, rules
from support.timeline import MIB

PACKAGES = "/venv/lib/python3.12/site-packages"
XLA = [("native", "xla::Execute", f"{PACKAGES}/jax_plugins/xla_cuda13/xla_cuda_plugin.so")]
OTHER = [("native", "acme::Transfer", f"{PACKAGES}/acme/libacme.so")]
WAIT = ("python", "wait", "/usr/lib/python3.12/threading.py", 355)
FUTURE = [WAIT, ("python", "result", "/usr/lib/python3.12/concurrent/futures/_base.py", 451)]
USER, HELPER, WORKER, STEPS = 100, 2, 3, 60
BUILD, STEP, READ = 10, 11, 12


class Loop:
    """Each step builds a batch, has it staged, launches a kernel, and reads a value back."""

    def __init__(self, capture, library=XLA, sampled_every=1):
        self.c, self.library, self.sampled_every = capture, library, sampled_every
        capture.on_thread(USER)
        capture.ids["stack"]["helper"] = stack = len(capture.ids["stack"]) + 1
        capture.insert("stack", id=stack, depth=0, frame=capture.native_frame(*library[0][1:]))
        users_stack = capture.stack
        capture.stack = lambda line, under: stack if capture.thread == HELPER else users_stack(line, under)

    def stand(self, step, line, until, state="blocked"):
        self.c.on_thread(USER)
        if self.sampled_every and step % self.sampled_every == 0:
            self.c.host(0, state, "lock" if state == "blocked" else "unknown", line=line, until=until)
        else:
            self.c.work(max(0, until - self.c.now))

    def upload(self, start):
        self.c.on_thread(HELPER, start)
        self.c.copy("HtoD", 12 * MIB, api="cuMemcpyHtoDAsync", stream=15)
        self.c.record(1, stream=15)
        return self.c.now

    def download(self):
        self.c.on_thread(HELPER, self.c.streams[7] + 20)
        self.c.stream_waits(17, 2)
        self.c.copy("DtoH", 4, api="cuMemcpyDtoHAsync", stream=17)
        self.c.call("cuLaunchHostFunc", stream=17)
        return self.c.now + 20

    def launch(self, time):
        self.c.streams[7] = max(self.c.streams[7], self.c.streams[15])
        self.c.call("cuStreamWaitEvent", time=1, stream=7, address=1, line=STEP, under=self.library)
        self.c.kernel(time, line=STEP, under=self.library)
        self.c.record(2, line=STEP, under=self.library)

    def run(self, read=True, staging=0, kernel=2000, build=2500, waits=True):
        for step in range(STEPS):
            self.stand(step, BUILD, self.c.now + build, "running")
            if staging:
                self.stand(step, STEP, self.upload(self.c.now + staging) + 30)
            self.launch(kernel)
            if read:
                arrived = self.download()
                self.stand(step, READ, arrived if waits else 0)


def report_on(folder, library=XLA, sampled_every=1, **loop):
    return analyze(folder, lambda capture: Loop(capture, library, sampled_every).run(**loop))


@pytest.mark.parametrize("sampled_every", [1, 3])
@pytest.mark.parametrize("library", [XLA, OTHER])
def test_a_readback_gets_the_line_that_waited_and_its_price(tmp_path, library, sampled_every):
    slow, fixed = (report_on(tmp_path, library, sampled_every, read=read) for read in (True, False))
    finding = only(slow, "sync-readback")
    assert (finding["site"]["line"], finding["suspected"]) == (READ, False)
    assert ("`jax.device_get(values)`" in finding["fix"]) == (library is XLA)
    assert finding["saving_ns"]["expected"] == pytest.approx(slow["wall_ns"] - fixed["wall_ns"], rel=0.1)


def test_a_staged_upload_gets_the_line_that_waited_and_its_price(tmp_path):
    slow, fixed = (report_on(tmp_path, read=False, kernel=500, staging=time) for time in (1500, 0))
    finding = only(slow, "pageable-copy")
    assert (finding["site"]["line"], finding["suspected"]) == (STEP, False)
    assert "one step ahead" in finding["fix"] and "`jax.device_put(batch)`" in finding["fix"]
    assert finding["saving_ns"]["expected"] == pytest.approx(slow["wall_ns"] - fixed["wall_ns"], rel=0.1)


def test_the_loop_cannot_outrun_the_staging(tmp_path):
    finding = only(report_on(tmp_path, read=False, kernel=500, build=1000, staging=4000), "pageable-copy")
    assert finding["saving_per_step_ns"]["expected"] == pytest.approx(1_000_000, rel=0.1)


def test_staging_that_a_long_kernel_hides_is_worth_nothing(tmp_path):
    assert "pageable-copy" not in rules(report_on(tmp_path, read=False, kernel=6000, staging=1500))


def test_a_thread_that_works_while_the_value_comes_back_does_not_wait(tmp_path):
    report = report_on(tmp_path, waits=False, build=4000)
    assert "sync-readback" not in rules(report) + rules(report, suspected=True)


def test_without_samples_both_are_suspected_and_say_what_was_not_seen(tmp_path):
    report = report_on(tmp_path, sampled_every=0, staging=1500)
    assert rules(report) == []
    readback, upload = only(report, "sync-readback"), only(report, "pageable-copy")
    assert readback["site"]["line"] == upload["site"]["line"] == STEP
    assert "was not seen" in readback["site"]["note"]
    assert "guess" in upload["basis"]


def lines_of(report, rule):
    found = [each for each in report["findings"] + report["not_worth_fixing"] if each["rule"] == rule]
    return {site["line"] for each in found for site in (each["site"], *each["other_sites"])}


def test_work_between_two_readbacks_is_no_wait(tmp_path):
    def program(c):
        loop = Loop(c)
        for _ in range(STEPS):
            loop.launch(1000)
            loop.stand(0, READ, loop.download())
            loop.stand(0, 13, c.now + 5000, "running")
            c.on_thread(HELPER, c.now)
            c.copy("DtoH", 4, api="cuMemcpyDtoHAsync", stream=17)
            loop.stand(0, 14, c.now + 500)

    slow = analyze(tmp_path, program)
    (first,) = [each for each in slow["findings"] if each["rule"] == "sync-readback" and each["site"]["line"] == READ]
    assert first["saving_per_step_ns"]["expected"] == pytest.approx(1_000_000, rel=0.15)


@pytest.mark.parametrize("in_one_step", [False, True])
def test_each_line_that_reads_back_is_named(tmp_path, in_one_step):
    def program(c):
        loop = Loop(c)
        for step in range(STEPS):
            loop.stand(0, BUILD, c.now + 2500, "running")
            loop.launch(2000)
            loop.stand(0, READ if in_one_step or step % 3 else 20, loop.download())
            if in_one_step:
                c.on_thread(HELPER, c.now + 1000)
                c.copy("DtoH", 4, api="cuMemcpyDtoHAsync", stream=17)
                loop.stand(0, 20, c.now + 20)

    assert lines_of(analyze(tmp_path, program), "sync-readback") == {READ, 20}


@pytest.mark.parametrize("late", [60, 4000])
@pytest.mark.parametrize("up", [False, True])
def test_a_wait_for_another_python_thread_is_no_wait_for_its_copy(tmp_path, up, late):
    def program(c):
        loop = Loop(c)
        for _ in range(STEPS):
            loop.launch(2000)
            done = loop.upload(c.now + 6000) if up else loop.download()
            c.on_thread(USER)
            c.host(0, "blocked", "lock", line=BUILD, under=FUTURE, until=done + late)

    report = analyze(tmp_path, program)
    assert lines_of(report, "sync-readback") == lines_of(report, "pageable-copy") == set()


def test_xlas_own_wait_goes_to_the_blocked_thread_and_not_to_a_busy_one(tmp_path):
    def program(c):
        Loop(c)
        for _ in range(STEPS):
            start = c.now
            c.on_thread(HELPER, start + 10)
            for _ in range(2):
                c.kernel(1000)
                c.sync()
                c.work(500)
            end = c.now
            c.on_thread(WORKER, start)
            c.host(0, "running", line=30, until=end)
            c.on_thread(USER)
            c.host(0, "blocked", "lock", line=STEP, until=end)

    finding = only(analyze(tmp_path, program), "needless-sync")
    assert (finding["site"]["line"], finding["no_known_fix"]) == (STEP, True)
    assert "block_until_ready" not in finding["fix"]
