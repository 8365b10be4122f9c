// Score against size or cost, on a logarithmic axis. Baselines that have neither are lines.
const AXES = {
  size: { name: "parameters", of: (row) => row.parameters, text: size },
  cost: { name: "CPU time of fine-tuning", of: (row, column) => row.entries[column].seconds, text: minutes },
};

function plot(board, state) {
  const axis = AXES[state.x], column = state.sort, shown = rowsShown(board, state);
  const rows = shown.filter((row) => row.entries[column]);
  const points = rows.filter((row) => axis.of(row, column));
  const lines = rows.filter((row) => isBaseline(row) && !points.includes(row));
  const missing = rows.filter((row) => !points.includes(row) && !lines.includes(row)).map((row) => row.name);
  return [
    pick(board, state, shown),
    points.length ? chart(points, lines, axis, column) : warning(`No model in view has a known figure for ${axis.name}.`),
    legend(board, `F1 in percent on ${column}, against ${axis.name}. `,
      board.origin !== "reported" && "Bars are 95% intervals. ",
      state.x === "cost" && "The time is that of one seed on the machine that scored the model, so other machines' times differ. ",
      points.length && missing.length && `Not known, and so not drawn: ${missing.join(", ")}.`),
    boardNotes(board),
  ];
}

function chart(points, lines, axis, column) {
  const width = document.getElementById("shown").clientWidth, height = 460, [left, top, bottom] = [40, 14, height - 44];
  const mean = (row) => row.entries[column].mean;
  const ends = (row) => row.entries[column].interval?.split(" to ").map(Number) ?? [mean(row), mean(row)];
  // A baseline far below every model would flatten the plot, so it is named at the lower edge.
  const floor = Math.min(...points.flatMap(ends)) - 15;
  const scores = [...points.flatMap(ends), ...lines.map(mean).filter((score) => score > floor)];
  const [low, high] = [Math.min(...scores) - 1.5, Math.max(...scores) + 0.5];
  const logs = points.map((row) => Math.log10(axis.of(row, column)));
  const [from, to] = [Math.min(...logs) - 0.2, Math.max(...logs) + 0.2];
  const x = (value) => left + ((Math.log10(value) - from) / (to - from)) * (width - left - 10);
  const y = (score) => bottom - ((score - low) / (high - low)) * (bottom - top);
  // A study's checkpoints all have one size, and would hide each other.
  const areAlike = points.length > 1 && Math.max(...logs) - Math.min(...logs) < 0.005;
  const place = (row) => (areAlike ? left + ((points.indexOf(row) + 0.5) / points.length) * (width - left - 10) : x(axis.of(row, column)));
  const title = areAlike ? `by rank, since all have about ${axis.text(axis.of(points[0], column))}` : "logarithmic";
  const rule = (score, kind) => svg("line", { class: kind, x1: left, x2: width, y1: y(score), y2: y(score) });

  const step = [1, 2, 5, 10, 20].find((each) => (high - low) / each <= 9) ?? 20;
  const levels = Array.from({ length: 101 }, (_, score) => score).filter((score) => score % step === 0 && score >= low && score <= high);
  const unit = axis === AXES.cost ? 60 : 1;
  const ticks = Array.from({ length: 16 }, (_, power) => (to - from > 1.5 ? [1, 3] : [1, 2, 5]).map((lead) => unit * lead * 10 ** (power - 4)))
    .flat().filter((value) => !areAlike && x(value) > left + 10 && x(value) < width - 20);

  const taken = [];
  const point = (row) => {
    const [px, py] = [place(row), y(mean(row))], name = row.name.split("/").at(-1);
    const side = px + 10 + 7 * name.length > width ? -1 : 1, level = py - 9 * areAlike, span = [px, px + side * (10 + 7 * name.length)].sort((a, b) => a - b);
    const isFree = taken.every(([start, end, other]) => Math.abs(other - level) > 13 || end < span[0] || start > span[1]);
    if (isFree) taken.push([...span, level]);
    const about = `${row.name}: ${row.entries[column].text}, ${axis.text(axis.of(row, column))}`;
    return link({ model: row.name }, { svg: true, id: `row ${row.name}`, "aria-label": about }, svg("title", {}, about),
      svg("line", { x1: px, x2: px, y1: y(ends(row)[0]), y2: y(ends(row)[1]) }),
      svg("circle", { cx: px, cy: py, r: 5 }),
      isFree && svg("text", { x: px + 10 * side, y: level + 4, "text-anchor": side < 0 ? "end" : "start" }, name));
  };
  const baseline = (row) => {
    const words = `${row.name} ${row.entries[column].text}`;
    return mean(row) > floor
      ? [rule(mean(row), "level"), svg("text", { x: width - 4, y: y(mean(row)) - 5, "text-anchor": "end" }, words)]
      : svg("text", { x: width - 4, y: bottom - 5 - 14 * lines.filter((other) => mean(other) < mean(row)).length, "text-anchor": "end" }, `↓ ${words}`);
  };
  return svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "group", "aria-label": `${column} against ${axis.name}` },
    levels.map((score) => [rule(score, "grid"), svg("text", { x: left - 8, y: y(score) + 4, "text-anchor": "end" }, String(score))]),
    ticks.map((value) => [svg("line", { class: "grid", x1: x(value), x2: x(value), y1: top, y2: bottom }),
      svg("text", { x: x(value), y: bottom + 18, "text-anchor": "middle" }, axis.text(value))]),
    svg("text", { x: (width + left) / 2, y: height - 6, "text-anchor": "middle" }, `${axis.name}: ${title}`),
    lines.map(baseline), points.map(point));
}
