"""Paints Neovim's screen, cell by cell, in the middle of a Fix. Run by `scripts/screenshot-neovim`."""

import os
import subprocess
import sys
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from tests.editors.neovim.driver import PLUGIN, PROGRAMS, REPOSITORY, Neovim, path_with_server
from tests.support import scratch
from tests.support.service import Service, call, reply, thinking
from tests.support.service_http import Handler

FONT_SIZE, CELL_WIDTH, CELL_HEIGHT, MARGIN = 20, 12, 26, 12


def paint(nvim, path):
    cells = nvim.cells()
    try:
        fonts = [ImageFont.truetype(f"DejaVuSansMono{weight}.ttf", FONT_SIZE) for weight in ("", "-Bold")]
    except OSError:
        sys.exit("The screenshot needs the font DejaVu Sans Mono (on Debian, fonts-dejavu-core).")
    columns, rows = nvim.size
    size = (columns * CELL_WIDTH + 2 * MARGIN, rows * CELL_HEIGHT + 2 * MARGIN)
    image = Image.new("RGB", size, f"#{nvim.colours['background']:06x}")
    draw, letters = ImageDraw.Draw(image), []
    for row, line in enumerate(cells):
        for column, (text, highlight) in enumerate(line):
            style = nvim.colours | nvim.highlights[highlight]
            ink, paper = (f"#{style[part]:06x}" for part in ("foreground", "background"))
            ink, paper = (paper, ink) if style.get("reverse") else (ink, paper)
            x, y = MARGIN + column * CELL_WIDTH, MARGIN + row * CELL_HEIGHT
            draw.rectangle((x, y, x + CELL_WIDTH - 1, y + CELL_HEIGHT - 1), paper)
            letters.append(((x, y + 1), text, ink, fonts[bool(style.get("bold"))]))
    for letter in letters:
        draw.text(*letter)
    image.save(path, optimize=True)


@contextmanager
def sample_shop(program=PROGRAMS["0.12"], size=(156, 38), handler=Handler):
    """Neovim as `scripts/try` opens it, in a scratch home, with the scripted model. Alters `os.environ`."""
    with tempfile.TemporaryDirectory() as folder, Service(handler) as service:
        home = Path(folder).resolve()
        for name in filter(scratch.is_inherited, list(os.environ)):
            del os.environ[name]
        os.environ.update(scratch.home_variables(home), **service.variables)
        os.environ["TIKTOKEN_CACHE_DIR"] = str(scratch.fill_tokenizer_cache(home / "tiktoken"))
        subprocess.run([REPOSITORY / "scripts/make-sample", home / "shop"], check=True)
        init = f"dofile([[{PLUGIN / 'try.lua'}]])"
        with closing(Neovim(program, home / "shop", "api/orders.py", init=init, size=size)) as nvim:
            yield nvim.ready(), service


def main(path):
    os.environ["PATH"] = path_with_server()  # For ruff.
    with sample_shop() as (nvim, service):
        service.script(
            reply(
                thinking("The name is wrong, and the division makes a float."),
                call("Read", file_path="api/orders.py"),
                call("Grep", pattern="percent_off"),
            ),
            reply(call("Bash", command="ruff check -q --output-format concise"), think=False),
            reply(
                "Two things are wrong on this line:\n\n"
                "1. `discount` does not exist. The parameter is `percent_off`.\n"
                "2. `/` makes a float, and **api/CLAUDE.md** says that money is whole cents.",
                call(
                    "Edit",
                    file_path="api/orders.py",
                    old_string="discount / 100",
                    new_string="percent_off // 100",
                ),
                think=False,
            ),
        )
        nvim.until("#vim.diagnostic.get(0) > 0")
        nvim.command("call search('discount') | Agent fix")
        nvim.sees("? Bash")
        nvim.command("Agent allow")
        nvim.sees("Amend")
        nvim.sees("<CR> answers")
        nvim.command("echo ''")
        paint(nvim, path)


if __name__ == "__main__":
    main(sys.argv[1])
