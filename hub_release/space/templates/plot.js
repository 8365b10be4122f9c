// Score against the CPU time of fine-tuning, on a logarithmic axis. Every point has its name.
const MOST_POINTS = 16;
const MOST_LABEL_CHARACTERS = 22;
const MARGIN = { left: 30, right: 6, top: 24, bottom: 40 };
const LABEL_HEIGHT = 15;
const RADIUS = 4.5;
const CROSSING_PENALTY = 100 ** 2; // a label goes up to 100 pixels further, so that its line passes no other point

function drawPlot(figure, board, state) {
  const column = state.sort;
  const rows = rowsInView(board, state).filter((row) => row.entries[column]);
  const encoders = rows.filter((row) => !isBaseline(row));
  const timed = encoders.filter((row) => row.entries[column].seconds);
  const points = timed.slice(0, MOST_POINTS);
  const untimed = encoders.filter((row) => !timed.includes(row)).map((row) => row.label);
  const caption = html("figcaption", { class: "quiet" },
    "Bars are 95% intervals. The time is one seed's, on the machine that scored the model, so other machines' times differ.",
    timed.length > points.length && ` The best ${MOST_POINTS} are drawn.`,
    untimed.length && ` Not drawn, having no time: ${untimed.join(", ")}.`);
  replace(figure, points.length && [drawChart(board, points, rows.find(isBaseline), column, figure.clientWidth), caption]);
}

// Returns the ticks of both axes, and the functions that turn a time and a score into pixels.
function makeAxes(seconds, scores, width, height) {
  const lowScore = Math.min(...scores) - 0.8;
  const highScore = Math.max(...scores) + 0.5;
  const lowLog = Math.log10(Math.min(...seconds)) - 0.2;
  const highLog = Math.log10(Math.max(...seconds)) + 0.4; // the best models crowd here, and need room for their names
  const plotWidth = width - MARGIN.left - MARGIN.right;
  const plotHeight = height - MARGIN.top - MARGIN.bottom;
  const x = (time) => MARGIN.left + (plotWidth * (Math.log10(time) - lowLog)) / (highLog - lowLog);
  const y = (score) => MARGIN.top + (plotHeight * (highScore - score)) / (highScore - lowScore);

  const scoreStep = [1, 2, 5, 10].find((step) => highScore - lowScore <= 8 * step) ?? 20;
  const scoreTicks = [];
  for (let score = Math.ceil(lowScore / scoreStep) * scoreStep; score <= highScore; score += scoreStep) scoreTicks.push(score);

  const leadingDigits = highLog - lowLog > 2.5 ? [1] : [1, 2, 5];
  const minuteTicks = [];
  for (let power = -4; power <= 6; power++) minuteTicks.push(...leadingDigits.map((digit) => Number(`${digit}e${power}`)));
  const isInside = (minutes) => x(60 * minutes) > MARGIN.left + 8 && x(60 * minutes) < width - 16;
  return { x, y, scoreTicks, minuteTicks: minuteTicks.filter(isInside) };
}

const overlap = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
const anyOverlap = (boxes, others) => boxes.some((box) => others.some((other) => overlap(box, other)));
const boxAround = (x, y, halfWidth, halfHeight) => ({ left: x - halfWidth, right: x + halfWidth, top: y - halfHeight, bottom: y + halfHeight });

function textWidth(text) {
  const context = document.createElement("canvas").getContext("2d");
  context.font = `12px ${getComputedStyle(document.body).fontFamily}`;
  return context.measureText(text).width + 4;
}

// Returns the point of a label's box at which a line from `point` ends.
function lineEnd(point, box) {
  return { x: Math.max(box.left, Math.min(box.right, point.x)), y: Math.max(box.top + 5, Math.min(box.bottom - 5, point.y)) };
}

// Returns a row of small boxes along the line from a point to its label.
function boxesAlongLine(point, box) {
  const end = lineEnd(point, box);
  const steps = Math.ceil(Math.hypot(end.x - point.x, end.y - point.y) / 4);
  const boxAt = (share) => boxAround(point.x + share * (end.x - point.x), point.y + share * (end.y - point.y), 1, 1);
  return Array.from({ length: steps }, (_, step) => boxAt(step / steps));
}

// Returns the box nearest to a point that lies inside `frame`, covers no obstacle, and whose line crosses no label.
function findLabelBox(point, width, { frame, obstacles, labelBoxes, otherPoints }) {
  // A label keeps its distance from other points, so that it is not taken for theirs.
  const blocked = [...obstacles, ...otherPoints.map((other) => boxAround(other.x, other.y, 16, 9))];
  const dots = otherPoints.map((other) => boxAround(other.x, other.y, RADIUS - 2, RADIUS - 2));
  let bestBox = boxAround(point.x, point.y, width / 2, LABEL_HEIGHT / 2);
  let lowestCost = Infinity;
  for (let top = frame.top; top + LABEL_HEIGHT <= frame.bottom; top += 2) {
    for (let left = frame.left; left + width <= frame.right; left += 2) {
      // A label is read most easily level with its point, so a step up or down counts double.
      const across = Math.min(Math.abs(left - point.x), Math.abs(left + width - point.x));
      const down = 2 * (top + LABEL_HEIGHT / 2 - point.y);
      const distance = across * across + down * down;
      if (distance >= lowestCost) continue;
      const box = { left, right: left + width, top, bottom: top + LABEL_HEIGHT };
      if (anyOverlap([box], blocked)) continue;
      const line = boxesAlongLine(point, box);
      const cost = anyOverlap(line, dots) ? distance + CROSSING_PENALTY : distance;
      if (cost >= lowestCost || anyOverlap(line, labelBoxes)) continue;
      bestBox = box;
      lowestCost = cost;
    }
  }
  return bestBox;
}

function shortLabel(row) {
  const name = row.label.split("/").at(-1);
  return name.length > MOST_LABEL_CHARACTERS ? `${name.slice(0, MOST_LABEL_CHARACTERS - 1)}…` : name;
}

function drawChart(board, rows, baseline, column, width) {
  const height = Math.max(400, 32 * rows.length);
  const entries = rows.map((row) => row.entries[column]);
  const intervals = entries.map((entry) => entry.interval.split(" to ").map(Number));
  // A baseline far below every model would flatten the plot, and stays in the table.
  const baselineScore = baseline?.entries[column].mean;
  const showsBaseline = baselineScore > Math.min(...intervals.flat()) - 15;
  const scores = showsBaseline ? [...intervals.flat(), baselineScore] : intervals.flat();
  const { x, y, scoreTicks, minuteTicks } = makeAxes(entries.map((entry) => entry.seconds), scores, width, height);
  const frame = { left: MARGIN.left, right: width - MARGIN.right, top: MARGIN.top, bottom: height - MARGIN.bottom };

  const drawLevel = (score, kind) => svg("line", { class: kind, x1: frame.left, x2: frame.right, y1: y(score), y2: y(score) });
  const drawScoreTick = (score) => [drawLevel(score, "grid"), svg("text", { x: frame.left - 6, y: y(score) + 4, "text-anchor": "end" }, String(score))];
  const drawMinuteTick = (minutes) => [
    svg("line", { class: "grid", x1: x(60 * minutes), x2: x(60 * minutes), y1: frame.top, y2: frame.bottom }),
    svg("text", { x: x(60 * minutes), y: frame.bottom + 16, "text-anchor": "middle" }, String(minutes)),
  ];

  const points = entries.map((entry, index) => {
    const [low, high] = intervals[index];
    return { x: x(entry.seconds), y: y(entry.mean), top: y(high), bottom: y(low) };
  });
  const obstacles = points.flatMap((point) => [
    boxAround(point.x, point.y, RADIUS + 1, RADIUS + 1),
    { left: point.x - 1, right: point.x + 1, top: point.top, bottom: point.bottom },
  ]);
  const labelBoxes = [];
  // Returns a label, with a line to its point if it had to stand apart from it.
  const drawLabel = (text, point) => {
    const otherPoints = points.filter((other) => other !== point);
    const box = findLabelBox(point, textWidth(text), { frame, obstacles, labelBoxes, otherPoints });
    labelBoxes.push(box);
    obstacles.push(box, ...boxesAlongLine(point, box));
    const end = lineEnd(point, box);
    const isApart = Math.hypot(end.x - point.x, end.y - point.y) > 2 * RADIUS;
    return [
      isApart && svg("line", { class: "leader", x1: point.x, y1: point.y, x2: end.x, y2: end.y }),
      svg("text", { class: "label", x: box.left + 2, y: box.bottom - 3.5 }, text),
    ];
  };
  const drawPoint = (row, index) => {
    const point = points[index];
    const title = `${row.name}: ${entries[index].text}, ${entries[index].time}`;
    return svg("a", { ...modelLink(board, row.name), "aria-label": title },
      svg("title", {}, title),
      svg("line", { class: "interval", x1: point.x, x2: point.x, y1: point.top, y2: point.bottom }),
      drawLabel(shortLabel(row), point),
      svg("circle", { cx: point.x, cy: point.y, r: RADIUS }));
  };
  const drawBaseline = () => {
    obstacles.push({ ...frame, top: y(baselineScore) - 1, bottom: y(baselineScore) + 1 });
    const label = drawLabel(`${baseline.label} ${baseline.entries[column].text}`, { x: frame.right, y: y(baselineScore) });
    return [drawLevel(baselineScore, "baseline"), label];
  };

  return svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "group", "aria-label": `F1 on ${column}, against CPU time` },
    svg("text", { y: 12 }, `F1 on ${column}`),
    svg("text", { x: width / 2, y: height - 5, "text-anchor": "middle" }, "CPU minutes of fine-tuning, on a log scale"),
    scoreTicks.map(drawScoreTick),
    minuteTicks.map(drawMinuteTick),
    showsBaseline && drawBaseline(),
    rows.map(drawPoint));
}
