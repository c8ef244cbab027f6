"""Snapshots of workloads/viewer_scenes.c, for the tests of the report and the exports."""

from .needs import need_capture, need_tool
from .priority import favoured
from .processes import Processes
from .product import Runner, Spikectl
from .waiting import wait_until
from .workloads import build_workload

HOSTILE = b'</script><!--<img src=x onerror=alert(1)>;\x1b[31m"\\\n\xff\xe2\x80\xa8 7'
# As every output spells it, up to the line separator.
HOSTILE_SHOWN = '</script><!--<img src=x onerror=alert(1)>;\\x1b[31m"\\\\x0a\ufffd'


class Scenes:
    """One store, in which each scene is recorded when it is first asked for."""

    def __init__(self, folder):
        need_capture("bpf")
        self.store = folder / "store"
        self.store.mkdir()
        self._folder = folder
        self._processes = Processes(folder)
        self._verdicts = {}

    def close(self):
        self._processes.end_all()

    def verdict(self, scene):
        """`show --json` of the scene's spike or dump. A second word asks for another take."""
        if scene not in self._verdicts:
            self._verdicts[scene] = self._record(scene)
        return self._verdicts[scene]

    def arguments(self, scene):
        """What names its snapshot on a command line."""
        return [self.verdict(scene)["id"], "--store", self.store]

    def _program(self, scene):
        if scene != "hostile":
            return build_workload("viewer_scenes.c", markers="spiked")
        plain = build_workload("viewer_scenes.c", markers="spiked", flags=["-g0"])
        renamed = self._folder / "a;<b>&"
        renaming = ["--redefine-sym", b"renamed_function=" + HOSTILE]
        self._processes.run([need_tool("objcopy"), *renaming, plain, renamed])
        return renamed

    def _record(self, scene):
        run = Runner(self._processes, self.store, "bpf")
        command = ["--threshold", "300ms", "--", self._program(scene), scene.split()[0]]
        process = run.start(*command, preexec_fn=favoured)

        def planted():
            verdicts = run.printed(process)
            if scene == "crowd":
                return [verdict for verdict in verdicts if verdict["trigger"] == "dump"]
            return [verdict for verdict in verdicts if verdict["notes"]]

        found = wait_until(planted, f"the spike of scene {scene}")[0]
        process.close_input()
        process.wait()
        return Spikectl(self._processes).json("show", found["id"], "--store", self.store)
