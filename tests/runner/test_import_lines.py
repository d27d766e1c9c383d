import ast
from random import Random

import pytest

from python_vibe.actions import appended
from python_vibe.project import symbols
from tests.support.projects import run_script, write_files
from tests.support.scripted import act

USE = "def size():\n    return sys.maxsize\n"
ASK = act("ask", Summary="?")


@pytest.mark.parametrize(
    ("head", "expected"),
    [
        ("", "import sys\n\n\n"),
        ('"""Doc."""\n\n\n', '"""Doc."""\n\nimport sys\n\n\n'),
        ("#!/usr/bin/env python\n# About size.\n", "#!/usr/bin/env python\n\nimport sys\n\n\n# About size.\n"),
        ("# Licence.\n\n", "# Licence.\n\nimport sys\n\n\n"),
        ("import os\nfrom a import b\n\n\n", "import os\nimport sys\nfrom a import b\n\n\n"),
        ("from a import (\n    b,\n)\n\n\n", "import sys\nfrom a import (\n    b,\n)\n\n\n"),
        ("from __future__ import annotations\n\n\n", "from __future__ import annotations\nimport sys\n\n\n"),
        ("x = sys.argv\nimport os\n\n\n", "import sys\n\nx = sys.argv\nimport os\n\n\n"),
    ],
)
def test_an_appended_import_goes_above_its_first_use(head, expected):
    assert appended("a.py", head + USE, "import sys") == expected + USE


def test_appended_code_keeps_its_place_and_repeats_no_import():
    text = "from m import a\n\n\ndef test_a():\n    a()\n"
    result = appended("t.py", text, "from m import a, b\n\n\ndef test_b():\n    b()")
    assert result == "from m import a\nfrom m import b\n\n\ndef test_a():\n    a()\n\n\ndef test_b():\n    b()\n"


@pytest.mark.parametrize(
    ("text", "addition"),
    [
        ("app = 1\n", "from . import views"),
        ("app = Flask()\n", "from pkg import routes\nroutes.add(app)"),
        ("def parse(): pass\n", "from b import parse\nparse()"),
        (USE, "import sys; X = 5"),
        (USE, "import sys  # type: ignore"),
        (USE, "import sys\n    y = 2"),
    ],
)
def test_an_import_stays_at_the_end_if_moving_it_could_lose_or_change_anything(text, addition):
    assert appended("a.py", text, addition) == f"{text}{addition}\n"


def test_an_import_goes_below_the_call_that_may_make_it_possible():
    head, use = "import sys\nsys.path.insert(0, 'lib')\n", "\n\ndef f():\n    return vendored.x\n"
    assert appended("a.py", head + use, "import vendored") == f"{head}import vendored\n{use}"


def test_any_head_still_compiles_keeps_its_statements_and_defines_the_name():
    parts = [
        "# note\n",
        "\n",
        "import os\n",
        "from a import (b,\n  c)\n",
        "x = 1; import re\n",
        "import re; y = sys.path\n",
    ]
    parts += ["@dec\ndef f(): pass\n", "if x:\n    import json\n", 'import abc; z = """\n"""\n']
    for seed in range(300):
        rng = Random(seed)
        opening = rng.choice(["", '"""Doc."""\n', '"""Doc."""; w = (\n1)\n', "from __future__ import annotations\n"])
        text = opening + "".join(rng.choices(parts, k=rng.randint(0, 4))) + USE
        result = appended("a.py", text, "import sys")
        compile(result, "a.py", "exec")
        before, after = ([ast.unparse(node) for node in ast.parse(code).body] for code in (text, result))
        assert "sys" not in symbols.undefined(result), text
        assert [line for line in after if line != "import sys"] == before, text


@pytest.mark.parametrize(
    ("name", "cure"),
    [
        ("json.load", "json (append `import json`?)"),
        ("Path", "Path (append `from pathlib import Path`?)"),
        ("total", "total (append `from shop.sums import total`?)"),
        ("np", "np (append `import numpy as np`?)"),
        ("pth", "pth (did you mean path?)"),
        ("[itme for item in path]", "itme (did you mean item?)"),
        ("paths.x + numbers", "paths (did you mean path?), numbers (did you mean number?)"),
        ("twice", "twice\n"),
    ],
)
def test_an_undefined_name_comes_with_its_cure(tmp_path, name, cure):
    files = {
        "src/shop/sums.py": "import numpy as np\n\n\ndef total(): pass\ndef twice(): pass\n",
        "other.py": "def twice(): pass\n",
    }
    code = f"def load(path, number):\n    return {name}(path)"
    _, told = run_script(write_files(tmp_path, files), act("edit", Path="new.py", Content=code), ASK)
    assert told[0].startswith(f"Wrote new.py\nUndefined: {cure}")
