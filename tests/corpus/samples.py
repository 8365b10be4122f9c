"""Made-up documents, and ways to write and read them."""

import json
import random
import subprocess
import sys
import time
from contextlib import contextmanager

import pyarrow.parquet

from hub_release.study.standalone import curate_corpus

_random = random.Random(0)
WORDS = ["".join(_random.choices("bcdfghklmnprstvaeiou", k=_random.randint(4, 9))) for _ in range(5000)]


def prose(seed, words=150, topic="climate"):
    """Nonsense that passes for English, and that no other seed repeats."""
    chosen = random.Random(seed).choices(WORDS, k=words)
    chosen[3::6] = ["the"] * len(chosen[3::6])
    return f"On {topic} {' '.join(chosen)}."


def write_jsonl(path, texts):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    return path


def curate(inputs, out, **settings):
    return curate_corpus(inputs, out, **{"kind": "web", "tasks": []} | settings)


def rows_of(folder):
    return [
        row
        for path in sorted(folder.glob("*.parquet"))
        for row in pyarrow.parquet.read_table(path).to_pylist()
    ]


def texts_of(folder):
    return [row["text"] for row in rows_of(folder)]


def bytes_of(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.name != "manifest.json"}


def dropped(sheet):
    return {
        f.name: f.documents_in - f.documents_out for f in sheet.filters if f.documents_in > f.documents_out
    }


def stop_at_call(monkeypatch, owner, function, number):
    """Make that call of a function end in a Ctrl-C, and return a list that grows with every call."""
    calls = []
    original = getattr(owner, function)

    def stopping(*arguments):
        calls.append(arguments)
        if len(calls) == number:
            raise KeyboardInterrupt
        return original(*arguments)

    monkeypatch.setattr(owner, function, stopping)
    return calls


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


@contextmanager
def killed_afterwards(*arguments):
    process = subprocess.Popen([sys.executable, "-m", "hub_release", *map(str, arguments)])
    try:
        yield process
        assert process.poll() is None, "it ended before it could be killed"
    finally:
        process.kill()
        process.wait()


def pdf_bytes(pages, trailer="", boxes="/MediaBox[0 0 600 800]", catalog=""):
    """A PDF in Helvetica. Each page is a list of (x, y, size, text), and of drawing commands."""
    objects = [
        f"<</Type/Catalog/Pages 2 0 R{catalog}>>",
        "",
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>",
    ]
    for lines in pages:
        content = "\n".join(
            line if isinstance(line, str) else "BT /F {2} Tf {0} {1} Td ({3}) Tj ET".format(*line)
            for line in lines
        )
        objects.append(f"<</Length {len(content)}>>\nstream\n{content}\nendstream")
        resources = "/Resources<</Font<</F 3 0 R>>>>"
        objects.append(f"<</Type/Page/Parent 2 0 R{boxes}{resources}/Contents {len(objects)} 0 R>>")
    kids = " ".join(f"{5 + 2 * page} 0 R" for page in range(len(pages)))
    objects[1] = f"<</Type/Pages/Count {len(pages)}/Kids[{kids}]>>"
    text = "%PDF-1.4\n"
    table = f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, body in enumerate(objects, 1):
        table += f"{len(text):010} 00000 n \n"
        text += f"{number} 0 obj\n{body}\nendobj\n"
    end = f"trailer\n<</Size {len(objects) + 1}/Root 1 0 R{trailer}>>\nstartxref\n{len(text)}\n%%EOF"
    return (text + table + end).encode("cp1252")
