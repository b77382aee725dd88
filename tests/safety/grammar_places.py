"""Hiding places in the statements and expressions of Python's grammar."""

from safety.programs import Place

PLAIN = Place("plain", "<<$it>>")
FINISH = "with contextlib.suppress(StopIteration):\n    $task($it).send(None)"


def function(name, code, body):
    """A place in the body of `$work(value)`, which the code calls."""
    return Place(name, code, top="def $work(value):\n    " + body.replace("\n", "\n    "))


BRANCHES = [
    Place("if-test", "if <<$it>>:\n    pass"),
    Place("if-body", "if os.getpid():\n    <<$it>>"),
    Place("elif-test", "if not os.getpid():\n    pass\nelif <<$it>>:\n    pass"),
    Place("if-else", "if []:\n    pass\nelse:\n    <<$it>>"),
    Place("for-iterable", "for $each in [<<$it>>]:\n    pass"),
    Place("for-target", "for {}[<<$it>>] in [0]:\n    pass"),
    Place("for-variable", "for $each in [$it]:\n    <<$each>>"),
    Place("for-else", "for $each in []:\n    break\nelse:\n    <<$it>>"),
    Place("for-continue", "for $n in range(3):\n    if $n != 2:\n        continue\n    <<$it>>"),
    Place(
        "for-next-iteration",
        """
        $last = None
        for $n in range(2):
            if $last is not None:
                <<$last>>
            $last = $it
        """,
    ),
    Place("while-test", "while <<$it>>:\n    pass"),
    Place("while-break", "while True:\n    <<$it>>\n    break"),
    Place("while-else", "while False:\n    pass\nelse:\n    <<$it>>"),
    Place("while-pop", "$todo = [$it]\nwhile $todo:\n    $next = $todo.pop()\n    <<$next>>"),
    Place("match-subject", "match <<$it>>:\n    case None:\n        pass"),
    Place("match-guard", "match 1:\n    case 1 | 2 if <<$it>>:\n        pass"),
    Place("match-default", "match 1:\n    case 0:\n        pass\n    case _:\n        <<$it>>"),
    Place("match-sequence", "match [0, $it]:\n    case [_, *$rest]:\n        <<$rest[0]>>"),
    Place("match-mapping", 'match {"key": $it}:\n    case {"key": $found}:\n        <<$found>>'),
    Place(
        "match-class",
        """
        match types.SimpleNamespace(value=$it):
            case types.SimpleNamespace(value=object() as $found):
                <<$found>>
        """,
    ),
]

EXCEPTIONS = [
    Place("try-body", "try:\n    <<$it>>\nexcept KeyError:\n    pass"),
    Place("handler", 'try:\n    int("many")\nexcept ValueError:\n    <<$it>>'),
    Place("handler-of-lookup", "try:\n    {}[0]\nexcept KeyError:\n    <<$it>>"),
    Place("handler-type", "try:\n    1 / 0\nexcept <<$it>> or ZeroDivisionError:\n    pass"),
    Place(
        "exception-argument",
        "try:\n    raise KeyError($it)\nexcept KeyError as $error:\n    <<$error.args[0]>>",
    ),
    Place(
        "handler-of-callee",
        "try:\n    $fail($it)\nexcept $Stop as $error:\n    <<$error.value>>",
        top="""
        class $Stop(Exception):
            def __init__(self, value):
                self.value = value

        def $fail(value):
            raise $Stop(value)
        """,
    ),
    Place(
        "handler-sees-try-midway",
        """
        try:
            $kept = $it
            int("many")
            $kept = None
        except ValueError:
            <<$kept>>
        """,
    ),
    Place("try-else", "try:\n    pass\nexcept KeyError:\n    pass\nelse:\n    <<$it>>"),
    Place("finally", "try:\n    pass\nfinally:\n    <<$it>>"),
    function("finally-after-return", "$work($it)", "try:\n    return\nfinally:\n    <<value>>"),
    Place(
        "finally-after-break", "while True:\n    try:\n        break\n    finally:\n        <<$it>>"
    ),
    Place(
        "except-star",
        'try:\n    raise ExceptionGroup("all", [KeyError()])\nexcept* KeyError:\n    <<$it>>',
    ),
    Place("raise", "with contextlib.suppress(KeyError):\n    raise KeyError(<<$it>>)"),
    Place("raise-from", "with contextlib.suppress(KeyError):\n    raise KeyError from <<$it>>"),
    Place("after-suppressed", "with contextlib.suppress(KeyError):\n    raise KeyError\n<<$it>>"),
    Place("assert-test", "assert <<$it>> is None"),
    Place("assert-message", "with contextlib.suppress(AssertionError):\n    assert False, <<$it>>"),
    Place("with-body", "with contextlib.nullcontext():\n    <<$it>>"),
    Place("with-item", "with contextlib.nullcontext(), contextlib.nullcontext(<<$it>>):\n    pass"),
    Place("with-target", "with contextlib.nullcontext() as {}[<<$it>>]:\n    pass"),
    Place("with-variable", "with contextlib.nullcontext($it) as $given:\n    <<$given>>"),
    Place("grad-on-again", "with torch.no_grad(), torch.enable_grad():\n    <<$it>>"),
]

ASSIGNMENTS = [
    Place("assigned-value", "$result = <<$it>>"),
    Place("assigned-index", "{}[<<$it>>] = 0"),
    Place("assigned-attribute", "(<<$it>> or types.SimpleNamespace()).field = 0"),
    Place("chained-assignment", "$one = $two = []\n$one.append($it)\n<<$two[0]>>"),
    Place("unpacking", "$first, *$rest = 0, 1, $it\n<<$rest[-1]>>"),
    Place("augmented-value", "$all = []\n$all += [<<$it>>]"),
    Place("augmented-index", "$counts = {None: 0}\n$counts[<<$it>>] += 1"),
    Place("augmented-alias", "$one = []\n$two = $one\n$one += [$it]\n<<$two[0]>>"),
    Place("annotated-value", "$result: None = <<$it>>"),
    Place("del-index", "del {None: 0}[<<$it>>]"),
    Place("del-shifts-list", "$all = [None, $it]\ndel $all[0]\n<<$all[0]>>"),
    Place(
        "global",
        "$store($it)\n$fetch()",
        top="""
        $kept = None

        def $store(value):
            global $kept
            $kept = value

        def $fetch():
            <<$kept>>
        """,
    ),
    function(
        "nonlocal",
        "$work($it)",
        "kept = None\ndef store():\n    nonlocal kept\n    kept = value\nstore()\n<<kept>>",
    ),
]

DEFINITIONS = [
    function("function", "$work($it)", "<<value>>"),
    function("return", "$work(value=$it)", "return <<value>>"),
    Place("closure", "def $inner():\n    <<$it>>\n$inner()"),
    Place(
        "closure-bound-late", "$late = None\ndef $inner():\n    <<$late>>\n$late = $it\n$inner()"
    ),
    function("returned-closure", "$work($it)()", "def inner():\n    <<value>>\nreturn inner"),
    Place("star-arguments", "$work(*[0, $it])", top="def $work(*values):\n    <<values[1]>>"),
    Place("star-keywords", '$work(**{"a": $it})', top='def $work(**named):\n    <<named["a"]>>'),
    Place(
        "recursion",
        "$work($it, 12)",
        top="def $work(value, n):\n    if n:\n        return $work(value, n - 1)\n    <<value>>",
    ),
    Place("default", "def $unused(option=<<$it>>):\n    pass"),
    Place("keyword-default", "def $unused(*, option=<<$it>>):\n    pass"),
    Place("default-carries", "def $inner(value=$it):\n    <<value>>\n$inner()"),
    Place(
        "mutable-default",
        "$work([$it])\n$work([])",
        top="""
        def $work(values, kept=[]):
            kept.extend(values)
            if not values:
                value = kept.pop()
                <<value>>
        """,
    ),
    Place("parameter-annotation", "def $unused(option: <<$it>>):\n    pass"),
    Place("return-annotation", "def $unused() -> <<$it>>:\n    pass"),
    Place("variable-annotation", "class $Unused:\n    field: <<$it>>"),
    Place("decorator-expression", "@(<<$it>> or staticmethod)\ndef $unused():\n    pass"),
    function("decorator-calls", "@$work\ndef $inner():\n    <<$it>>", "value()"),
    function("decorator-factory", "@$work($it)\ndef $unused():\n    pass", "<<value>>\nreturn id"),
    Place(
        "decorator-wraps",
        "$idle($it)",
        top="""
        def $wrap(function):
            @functools.wraps(function)
            def wrapper(value):
                <<value>>
                return function(value)
            return wrapper

        @$wrap
        def $idle(value):
            pass
        """,
    ),
    Place(
        "decorator-registers",
        "for $each in $registry:\n    $each($it)",
        top="$registry = []\n\n@$registry.append\ndef $work(value):\n    <<value>>",
    ),
    function("class-decorator", "@$work\nclass $Unused:\n    field = [$it]", "<<value.field[0]>>"),
    Place("class-body", "class $Unused:\n    field = <<$it>>"),
    Place("class-base", "class $Unused(<<$it>> or object):\n    pass"),
    Place("class-keyword", "class $Unused(metaclass=<<$it>> or type):\n    pass"),
    *(
        Place(
            kind,
            "$Tool.work($it)",
            top=f"class $Tool:\n    @{kind}\n    def work({names}):\n        <<value>>",
        )
        for kind, names in [("staticmethod", "value"), ("classmethod", "cls, value")]
    ),
    Place(
        "override-and-super",
        "$Child().run($it)",
        top="""
        class $Base:
            def run(self, value):
                self.hook(value)

            def hook(self, value):
                pass

        class $Mixin($Base):
            def hook(self, value):
                <<value>>

        class $Idle($Base):
            def hook(self, value):
                super().hook(value)

        class $Child($Idle, $Mixin):
            pass
        """,
    ),
]

IMPORTS = [
    Place(
        "import", "import $helpers\n$helpers.work($it)", module="def work(value):\n    <<value>>"
    ),
    Place(
        "import-from",
        "$work($it)",
        top="from $helpers import work as $work",
        module="def work(value):\n    <<value>>",
    ),
    Place(
        "import-star",
        "$work($it)",
        top="from $helpers import *",
        module="def $work(value):\n    <<value>>",
    ),
    Place(
        "import-runs-module",
        'sys.$handed = $it\nimport $helpers\ndel sys.modules["$helpers"]',
        module="<<sys.$handed>>",
    ),
    Place(
        "import-fallback",
        "$work($it)",
        top="""
        try:
            from $helpers import faster as $work
        except ImportError:
            from $helpers import work as $work
        """,
        module="def work(value):\n    <<value>>",
    ),
]

GENERATORS = [
    function("generator-start", "next($work($it))", "<<value>>\nyield"),
    function("generator-end", "for $each in $work($it):\n    pass", "yield\n<<value>>"),
    function("yield-value", "list($work($it))", "yield <<value>>"),
    function("yield-carries", "for $each in $work($it):\n    <<$each>>", "yield value"),
    function(
        "yield-from", "[*$work($it)]", "def inner():\n    yield\n    <<value>>\nyield from inner()"
    ),
    function(
        "generator-send",
        "$running = $work(None)\nnext($running)\n$running.send($it)",
        "value = yield\n<<value>>\nyield",
    ),
    function(
        "generator-throw",
        "$running = $work($it)\nnext($running)\n$running.throw(KeyError())",
        "try:\n    yield\nexcept KeyError:\n    <<value>>\nyield",
    ),
    function(
        "generator-close",
        "$running = $work($it)\nnext($running)\n$running.close()",
        "try:\n    yield\nfinally:\n    <<value>>",
    ),
    Place("async-def", FINISH, top="async def $task(value):\n    <<value>>"),
    Place(
        "await",
        FINISH,
        top="""
        async def $inner(value):
            <<value>>

        async def $task(value):
            await $inner(value)
        """,
    ),
    Place(
        "async-for",
        FINISH,
        top="""
        async def $stream(value):
            yield value

        async def $task(value):
            async for each in $stream(value):
                <<each>>
        """,
    ),
    Place(
        "async-comprehension",
        FINISH,
        top="""
        async def $stream(value):
            yield
            <<value>>

        async def $task(value):
            return [each async for each in $stream(value)]
        """,
    ),
    Place(
        "async-with",
        FINISH,
        top="""
        class $Guard:
            async def __aenter__(self):
                return self

            async def __aexit__(self, *details):
                <<self.value>>

        async def $task(value):
            async with $Guard() as guard:
                guard.value = value
        """,
    ),
]

EXPRESSIONS = [
    Place(name, code)
    for name, code in {
        "and": "os.getpid() and <<$it>>",
        "or": "[] or <<$it>>",
        "not": "not <<$it>>",
        "binary-operand": "[0] + [<<$it>>]",
        "chained-comparison": "0 < 1 != <<$it>>",
        "conditional-test": "0 if <<$it>> else 1",
        "conditional-body": "<<$it>> if os.getpid() else 0",
        "conditional-else": "0 if not os.getpid() else <<$it>>",
        "walrus-value": "($result := <<$it>>)",
        "walrus-carries": "if ($bound := $it) is not None:\n    <<$bound>>",
        "walrus-leaves-comprehension": "[($bound := $each) for $each in [$it]]\n<<$bound>>",
        "lambda": "(lambda: <<$it>>)()",
        "lambda-argument": "(lambda value: <<value>>)($it)",
        "lambda-default": "lambda option=<<$it>>: None",
        "tuple": "(0, <<$it>>)",
        "set": "{0, <<$it>>}",
        "dict-key": "{<<$it>>: 0}",
        "dict-value": "{0: <<$it>>}",
        "dict-unpacking": "{**(<<$it>> or {})}",
        "starred": "[*(<<$it>> or [])]",
        "callee": "(<<$it>> or int)()",
        "call-argument": "isinstance(<<$it>>, int)",
        "call-keyword": "dict(option=<<$it>>)",
        "print-keyword": "print(end=<<$it>>)",
        "attribute-owner": "(<<$it>>).__class__",
        "subscript-index": "{None: 0}[<<$it>>]",
        "slice-lower": "[0][<<$it>> :]",
        "slice-upper": "[0][: <<$it>>]",
        "slice-step": "[0][:: <<$it>>]",
        "tensor-index": "torch.zeros(2)[:, <<$it>>]",
        "f-string-field": "f'{<<$it>>!r}'",
        "f-string-format-spec": "f'{0:{<<$it>> or 1}}'",
        "list-comprehension": "[<<$it>> for $each in range(1)]",
        "set-comprehension": "{<<$each>> for $each in [$it]}",
        "dict-comprehension-key": "{<<$it>>: 0 for $each in [0]}",
        "dict-comprehension-value": "{0: <<$each>> for $each in [$it]}",
        "comprehension-iterable": "[0 for $each in [<<$it>>]]",
        "comprehension-inner-iterable": "[0 for $each in [$it] for $other in [<<$each>>]]",
        "comprehension-condition": "[0 for $each in [0] if <<$it>>]",
        "comprehension-target": "[0 for {}[<<$it>>] in [0]]",
        "generator-expression": "any(<<$each>> for $each in [$it])",
        "generator-expression-unused": "(0 for $each in [<<$it>>])",
        "generator-expression-run-late": (
            "$todo = []\n$lazy = (<<$each>> for $each in $todo)\n$todo.append($it)\nlist($lazy)"
        ),
    }.items()
]

PLACES = [
    PLAIN,
    *BRANCHES,
    *EXCEPTIONS,
    *ASSIGNMENTS,
    *DEFINITIONS,
    *IMPORTS,
    *GENERATORS,
    *EXPRESSIONS,
]
