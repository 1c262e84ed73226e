#!/usr/bin/env python3
"""Redraws the manual's pictures, in docs/pictures, from the output of `gyrus explain`.

Usage: scripts/draw_pictures.py [PROGRAM]     (by default build/release/gyrus)

A whole step has hundreds of kernels, too many to read. So a network is condensed to one box for each resolution,
and the picture of fusion shows only the layers next to the loss.
"""

import json
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PICTURES = ROOT / "docs/pictures"
PROGRAM = sys.argv[1] if len(sys.argv) > 1 else ROOT / "build/release/gyrus"

NETWORKS = ["compact", "deepscan", "deepscan-deep", "multiscale", "unet3d"]
STEP = ["compact", "--batch", "8", "--size", "48x48"]  # the step that docs/internals.md follows

BLUE, ORANGE, GREY = '"#dbe9f6"', '"#fde3c8"', '"#eeeeee"'
STYLE = f"""graph [fontname="sans-serif", bgcolor=white, nodesep=0.3, ranksep=0.25]
node [fontname="sans-serif", fontsize=11, shape=box, style="rounded,filled", fillcolor={BLUE}, height=0.3]
edge [fontname="sans-serif", fontsize=10, arrowsize=0.7]"""


@dataclass
class Launch:
    op: str
    fused: str
    inputs: list[list[str]]  # shapes, such as ["8", "48", "48", "32"]
    outputs: list[list[str]]
    settings: str  # such as "s2 p1"


Edges = list[tuple[int, int]]


def explain(*options: str) -> str:
    command = [PROGRAM, "explain", *options, "--device", "cpu", "--precision", "fp32"]
    return subprocess.check_output(command, text=True)


def shapes(text: str) -> list[list[str]]:
    return [shape.split("x") for shape in re.findall(r"(?<!\S)\d[\dx]+", text)]


def read_graph(*options: str) -> tuple[list[Launch], Edges]:
    text = explain(*options, "--dot")
    labels = re.findall(r'label="\d+ ([\w.]+)(?: \+ ([\w. ]+))?\\n(.*)-> (.*)\\n', text)
    launches = [Launch(op, fused, shapes(inputs), shapes(rest), rest) for op, fused, inputs, rest in labels]
    return launches, sorted({(int(a), int(b)) for a, b in re.findall(r"s(\d+) -> s(\d+)", text)})


def index_of_loss(launches: list[Launch]) -> int:
    return next(i for i, launch in enumerate(launches) if launch.op.startswith("loss."))


def draw_graph(name: str, lines: list[str]) -> None:
    source = "\n".join(["digraph {", STYLE, *lines, "}"])
    subprocess.run(["dot", "-Tsvg", "-o", PICTURES / f"{name}.svg"], input=source, text=True, check=True)


def layer_name(launch: Launch) -> str | None:
    """What a network's picture calls this launch. Biases, padding, normalisation and activations have no name."""
    channels = launch.outputs[0][-1]
    if launch.op in ("conv.fwd", "conv.dgrad"):
        kind = "conv" if launch.op == "conv.fwd" else "transposed conv"
        words = [kind, "×".join(launch.inputs[1][1:-1])]
        words += [f"stride {stride}" for stride in re.findall(r" s(\d+)", launch.settings)]
        words += [f"dilation {dilation}" for dilation in re.findall(r" d(\d+)", launch.settings)]
        return f"{' '.join(words)} → {channels}"
    return {
        "linear.fwd": f"linear → {channels}",
        "unfold": "split into windows of 3 slices",
        "fold": f"join the windows → {channels}",
        "max_pool.fwd": "max pool",
        "upsample.fwd": "upsample",
        "concat": "concat",
        "add": "add",
    }.get(launch.op)


def fold_repeats(layers: list[str]) -> list[str]:
    """Writes a, add, a, add, b as "2 × (a, add)" and "b". A unit of several layers must end where its paths join."""
    if not layers:
        return []
    for length in range(1, len(layers) // 2 + 1):
        unit, count = layers[:length], 1
        while layers[count * length : (count + 1) * length] == unit:
            count += 1
        if count > 1 and (length == 1 or unit[-1] in ("add", "concat")):
            return [f"{count} × ({', '.join(unit)})", *fold_repeats(layers[count * length :])]
    return [layers[0], *fold_repeats(layers[1:])]


def draw_network(name: str) -> None:
    launches, edges = read_graph(name, "--no-fuse", "--batch", "2")
    forward = launches[: index_of_loss(launches)]

    # A new box begins where a layer changes the resolution. An unnamed launch stays with the layer before it.
    boxes: list[tuple[str, list[str]]] = []
    box_of = []
    for launch in forward:
        if layer := layer_name(launch):
            size = " × ".join(launch.outputs[0][1:-1])
            if not boxes or boxes[-1][0] != size:
                boxes.append((size, []))
            boxes[-1][1].append(layer)
        box_of.append(len(boxes) - 1)

    *size_in, channels_in = forward[0].inputs[0][1:]
    *size_out, channels_out = forward[-1].outputs[0][1:]
    lines = [
        f'images [label="images: {" × ".join(size_in)}, channels: {channels_in}", fillcolor={GREY}]',
        f'logits [label="logits: {" × ".join(size_out)}, channels: {channels_out}", fillcolor={GREY}]',
        "images -> 0",
    ]
    # Boxes of one resolution lie side by side, so that the way down and the way up form a U.
    sizes = [size for size, _ in boxes]
    for i, (size, layers) in enumerate(boxes):
        rows = "".join(f'{row}<br align="left"/>' for row in fold_repeats(layers))
        is_way_up = sizes.index(size) < i
        lines.append(f"{i} [label=<<b>{size}</b><br/>{rows}>, fillcolor={ORANGE if is_way_up else BLUE}]")
        lines.append(f"{{rank=same; {sizes.index(size)}; {i}}}")
    for a, b in sorted({(box_of[a], box_of[b]) for a, b in edges if b < len(forward)}):
        if b > a + 1:
            lines.append(f'{a} -> {b} [style=dashed, label="skip"]')
        elif b == a + 1:
            lines.append(f"{b} -> {a} [dir=back]" if sizes.index(sizes[b]) < b else f"{a} -> {b}")
    lines.append(f"logits -> {len(boxes) - 1} [dir=back]")
    draw_graph(name, lines)


def draw_fusion() -> None:
    """From the last convolution, through the loss, to that convolution's gradients."""
    lines = []
    for side, title, option in (("a", "As recorded", "--no-fuse"), ("b", "Fused", "--fuse")):
        launches, edges = read_graph(*STEP, option)
        loss = index_of_loss(launches)
        first = max(i for i in range(loss) if launches[i].op == "conv.fwd")
        last = min(i for i in range(loss, len(launches)) if launches[i].op == "conv.dgrad")
        lines.append(f'subgraph cluster_{side} {{ label="{title}: {last - first + 1} launches"; color=grey')
        for i in range(first, last + 1):
            fused = f"<br/><b>+ {launches[i].fused}</b>" if launches[i].fused else ""
            colour = BLUE if i < loss else ORANGE if i > loss else GREY
            lines.append(f"{side}{i} [label=<{i} {launches[i].op}{fused}>, fillcolor={colour}]")
        for a, b in edges:
            if first <= a and b <= last:
                lines.append(f"{side}{a} -> {side}{b} [style={'dashed' if a < loss < b else 'solid'}]")
        lines.append("}")
    draw_graph("fusion", lines)


def draw_memory() -> None:
    script = [
        'set terminal svg size 760,400 font "sans-serif,13" background "white"',
        f'set output "{PICTURES / "memory.svg"}"',
        'set xlabel "Launch"; set ylabel "MB in use"; set yrange [0:*]',
        "set key above horizontal; set offsets 0, 0, 8, 0",
    ]
    curves = []
    for title, option, colour in (("recorded", "--no-fuse", "#d9822b"), ("fused", "--fuse", "#2b6cb0")):
        step = json.loads(explain(*STEP, option, "--json", "--steps", "1"))
        live = [kernel["live_bytes"] / 2**20 for kernel in step["kernels"]]
        loss = next(i for i, kernel in enumerate(step["kernels"]) if kernel["op"].startswith("loss."))
        arena = step["arena_bytes"] / 2**20
        script += [f"${title} << END", *map(str, live), "END"]
        script.append(f'set label "loss" at {loss}, {live[loss]} point pt 7 ps 0.7 offset -1.5, -1.4 front')
        curves.append(f'${title} with steps lw 2 lc "{colour}" title "{title}"')
        curves.append(f'{arena} dt 2 lc "{colour}" title "its arena, {arena:.0f} MB"')
    script.append("plot " + ", ".join(curves))
    subprocess.run(["gnuplot"], input="\n".join(script), text=True, check=True)


if __name__ == "__main__":
    subprocess.run([ROOT / "scripts/install-packages", "graphviz", "gnuplot-nox"], check=True)
    for network in NETWORKS:
        draw_network(network)
    draw_fusion()
    draw_memory()
