"""Hiding places in functions that a library calls, or that are found by a computed name."""

from safety.programs import Place


def given(name, code, result="None"):
    """The code has `$work` called with the value."""
    return Place(name, code, top=f"def $work(value, *rest):\n    <<value>>\n    return {result}")


def closure(name, code, result="None"):
    """The code has `$work` called with anything, and `$work` has the value from its scope."""
    return Place(name, f"def $work(*$rest):\n    <<$it>>\n    return {result}\n{code}")


def without_grad(name, code):
    """As `closure`, for a caller that has turned gradients off."""
    return Place(
        name, f"def $work(*$rest):\n    with torch.enable_grad():\n        <<$it>>\n{code}"
    )


def repeated(name, code, result):
    """As `closure`, for a caller that calls many times."""
    return Place(
        name,
        f"""
        $todo = [$it]
        def $work(point, *$rest):
            if $todo:
                $next = $todo.pop()
                <<$next>>
            return {result}
        {code}
        """,
    )


def method(name, code):
    """The code has the method `work` of a `$Tool` called with the value."""
    return Place(name, code, top="class $Tool:\n    def work(self, value):\n        <<value>>")


STANDARD_LIBRARY = [
    given("map", "list(map($work, [$it]))"),
    given("map-run-late", "$todo = []\n$lazy = map($work, $todo)\n$todo.append($it)\nnext($lazy)"),
    given("filter", "list(filter($work, [$it]))"),
    given("sorted-key", "sorted([$it], key=$work)"),
    given("sort-key", "[$it].sort(key=$work)"),
    given("max-key", "max([$it], key=$work)"),
    given("heapq-key", "heapq.nsmallest(1, [$it], key=$work)"),
    given("bisect-key", "bisect.bisect([$it], 0, key=$work)", "0"),
    given("reduce", "functools.reduce($work, [$it, 0])"),
    given("partial", "functools.partial($work, $it)()"),
    given("operator-call", "operator.call($work, $it)"),
    given("starmap", "list(itertools.starmap($work, [($it, 0)]))"),
    given("accumulate", "list(itertools.accumulate([$it, 0], $work))"),
    given("takewhile", "list(itertools.takewhile($work, [$it]))"),
    given("groupby", "list(itertools.groupby([$it], $work))"),
    given("exit-stack", "with contextlib.ExitStack() as $stack:\n    $stack.callback($work, $it)"),
    given("context-run", "contextvars.copy_context().run($work, $it)"),
    given("weakref-finalize", "$owner = set()\nweakref.finalize($owner, $work, $it)\ndel $owner"),
    closure("weakref-callback", "$owner = set()\n$watch = weakref.ref($owner, $work)\ndel $owner"),
    closure("iter-sentinel", "list(iter($work, None))"),
    closure("defaultdict", "collections.defaultdict($work)[0]"),
    closure("lru-cache", "functools.lru_cache($work)()"),
    closure("re-sub", 're.sub("a", $work, "a")', '""'),
    closure("json-default", "json.dumps(object(), default=$work)"),
    closure(
        "logging-filter",
        '$log = logging.Logger("log")\n$log.addFilter($work)\n$log.error("done")',
    ),
    Place(
        "singledispatch",
        "$work(0, $it)",
        top="""
        @functools.singledispatch
        def $work(kind, value):
            pass

        @$work.register(int)
        def _(kind, value):
            <<value>>
        """,
    ),
    Place(
        "contextmanager",
        "with $after($it):\n    pass",
        top="@contextlib.contextmanager\ndef $after(value):\n    yield\n    <<value>>",
    ),
]

POOL = "with concurrent.futures.ThreadPoolExecutor(1) as $pool:\n    "

CONCURRENCY = [
    given(
        "thread",
        "$thread = threading.Thread(target=$work, args=($it,))\n$thread.start()\n$thread.join()",
    ),
    closure("timer", "$timer = threading.Timer(0, $work)\n$timer.start()\n$timer.join()"),
    Place(
        "thread-subclass",
        "$thread = $Worker()\n$thread.value = $it\n$thread.start()\n$thread.join()",
        top="class $Worker(threading.Thread):\n    def run(self):\n        <<self.value>>",
    ),
    given(
        "executor-submit",
        POOL + "$pool.submit($work, $it).result()",
    ),
    given(
        "executor-map",
        POOL + "list($pool.map($work, [$it]))",
    ),
    closure(
        "future-callback",
        "$job = concurrent.futures.Future()\n$job.add_done_callback($work)\n$job.set_result(0)",
    ),
    given("scheduler", "$plan = sched.scheduler()\n$plan.enter(0, 0, $work, ($it,))\n$plan.run()"),
    Place("asyncio-run", "asyncio.run($task($it))", top="async def $task(value):\n    <<value>>"),
]

HOLDERS = [
    Place("queue", "$line = queue.Queue()\n$line.put($it)\n$got = $line.get()\n<<$got>>"),
    Place("deque", "$line = collections.deque()\n$line.appendleft($it)\n<<$line[0]>>"),
    Place("heap", "$heap = []\nheapq.heappush($heap, (0, $it))\n<<$heap[0][1]>>"),
    Place("setdefault", "$table = {}\n$table.setdefault(0, []).append($it)\n<<$table[0][0]>>"),
    Place(
        "weak-reference",
        "$owner = $Box()\n$owner.value = $it\n$weak = weakref.ref($owner)\n<<$weak().value>>",
        top="class $Box:\n    pass",
    ),
    Place(
        "context-variable",
        "$slot.set($it)\n$got = $slot.get()\n<<$got>>",
        top='$slot = contextvars.ContextVar("slot")',
    ),
    Place(
        "thread-local",
        "$local.value = $it\n$got = $local.value\n<<$got>>",
        top="$local = threading.local()",
    ),
    Place(
        "named-tuple",
        "<<$Pair(0, $it).right>>",
        top='$Pair = collections.namedtuple("Pair", "left right")',
    ),
    Place("shallow-copy", "$twin = copy.copy([$it])\n<<$twin[0]>>"),
    Place("zip-and-chain", "for $n, $each in zip([0], itertools.chain([], [$it])):\n    <<$each>>"),
    Place(
        "function-attribute", "$work.value = $it\n$work()", top="def $work():\n    <<$work.value>>"
    ),
]

LEAF = "$leaf = torch.ones(1, requires_grad=True)\n"
LAYER = "$layer = nn.Tanh()\n"
OPTIMIZER = "$idle = torch.optim.SGD([torch.ones(1, requires_grad=True)], lr=0.1)\n"

PYTORCH = [
    without_grad("tensor-hook", LEAF + "$leaf.register_hook($work)\n$leaf.sum().backward()"),
    without_grad(
        "accumulated-hook",
        LEAF + "$leaf.register_post_accumulate_grad_hook($work)\n$leaf.sum().backward()",
    ),
    without_grad(
        "node-hook", LEAF + "$sum = $leaf.sum()\n$sum.grad_fn.register_hook($work)\n$sum.backward()"
    ),
    without_grad(
        "module-backward-hook",
        LEAF + LAYER + "$layer.register_full_backward_hook($work)\n$layer($leaf).sum().backward()",
    ),
    closure("forward-hook", LAYER + "$layer.register_forward_hook($work)\n$layer(torch.ones(1))"),
    closure(
        "forward-pre-hook", LAYER + "$layer.register_forward_pre_hook($work)\n$layer(torch.ones(1))"
    ),
    closure(
        "state-dict-hook", LAYER + "$layer.register_state_dict_pre_hook($work)\n$layer.state_dict()"
    ),
    closure("module-apply", "nn.Tanh().apply($work)"),
    closure("step-pre-hook", OPTIMIZER + "$idle.register_step_pre_hook($work)\n$idle.step()"),
    closure("step-post-hook", OPTIMIZER + "$idle.register_step_post_hook($work)\n$idle.step()"),
    closure("step-closure", OPTIMIZER + "$idle.step($work)"),
    closure("scheduler-lambda", OPTIMIZER + "torch.optim.lr_scheduler.LambdaLR($idle, $work)", "1"),
    closure("collate", "list(torch.utils.data.DataLoader([0], collate_fn=$work))"),
    without_grad(
        "checkpoint", LEAF + "torch.utils.checkpoint.checkpoint($work, $leaf, use_reentrant=True)"
    ),
    Place(
        "checkpoint-recomputation",
        """
        def $segment($inputs):
            if torch.is_grad_enabled():
                <<$it>>
            return $inputs.sum()
        $leaf = torch.ones(1, requires_grad=True)
        torch.utils.checkpoint.checkpoint($segment, $leaf, use_reentrant=True).backward()
        """,
    ),
    Place(
        "function-backward",
        LEAF + "$Through.apply($leaf, [$it]).sum().backward()",
        top="""
        class $Through(torch.autograd.Function):
            @staticmethod
            def forward(ctx, inputs, values):
                ctx.value = values[0]
                return inputs.clone()

            @staticmethod
            def backward(ctx, gradient):
                with torch.enable_grad():
                    <<ctx.value>>
                return gradient, None
        """,
    ),
    Place(
        "forward-in-sequential",
        "nn.Sequential(nn.Identity(), $Layer())([$it])",
        top="class $Layer(nn.Module):\n    def forward(self, values):\n        <<values[0]>>",
    ),
    Place(
        "train-by-eval",
        "$layer = $Layer()\n$layer.values = [$it]\n$layer.eval()",
        top="class $Layer(nn.Module):\n    def train(self, mode=True):\n        <<self.values[0]>>",
    ),
    Place(
        "dataset-item",
        "list(torch.utils.data.DataLoader($Rows($it)))",
        top="""
        class $Rows(torch.utils.data.Dataset):
            def __init__(self, value):
                self.value = value

            def __len__(self):
                return 1

            def __getitem__(self, index):
                <<self.value>>
                return 0
        """,
    ),
]

NUMERICS = [
    closure("numpy-along-axis", "numpy.apply_along_axis($work, 0, numpy.zeros(1))", "0"),
    closure("numpy-vectorize", "numpy.vectorize($work, otypes=[float])([0])", "0"),
    closure("numpy-fromfunction", "numpy.fromfunction($work, (1,))"),
    repeated("scipy-objective", "scipy.optimize.brentq($work, -1, 2)", "point"),
    repeated(
        "scipy-callback", "scipy.optimize.minimize(lambda x: x @ x, [1], callback=$work)", "None"
    ),
]

COMPUTED_NAMES = [
    method("getattr-computed", 'getattr($Tool(), "WORK".lower())($it)'),
    method("methodcaller", 'operator.methodcaller("work", $it)($Tool())'),
    method("attrgetter", 'operator.attrgetter("work")($Tool())($it)'),
    method("class-dict", 'vars($Tool)["work"](None, $it)'),
    method("made-class", 'type("Made", ($Tool,), {})().work($it)'),
    given("dict-dispatch", '{"idle": id, "work": $work}["WORK".lower()]($it)'),
    given("globals-dispatch", 'globals()["$WORK".lower()]($it)'),
    given("method-type", "types.MethodType($work, [$it][0])()"),
    Place(
        "patched-method",
        "$Tool().work($it)",
        top="""
        class $Tool:
            def work(self, value):
                pass

        def $patch(self, value):
            <<value>>

        setattr($Tool, "WORK".lower(), $patch)
        """,
    ),
    Place(
        "setattr-computed",
        '$bag = types.SimpleNamespace()\nsetattr($bag, "A".lower(), $it)\n<<$bag.a>>',
    ),
    Place("locals", '$named = $it\n$found = locals()["$named"]\n<<$found>>'),
    Place("eval", "$named = $it\neval('<<$named>>')"),
    Place("exec", "exec('<<value>>', globals(), {'value': $it})"),
    Place(
        "import-module",
        'importlib.import_module("$HELPERS".lower()).work($it)',
        module="def work(value):\n    <<value>>",
    ),
    Place("run-module", 'runpy.run_module("$helpers", {"value": $it})', module="<<value>>"),
]

PLACES = [*STANDARD_LIBRARY, *CONCURRENCY, *HOLDERS, *PYTORCH, *NUMERICS, *COMPUTED_NAMES]
