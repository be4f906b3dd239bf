"use strict";
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const canvas = byId("plot"), last = data.axis.length - 1;
const margin = { left: 48, right: data.spectra ? 24 : 40, top: 10, bottom: data.spectra ? 40 : 110 };
let current = 0, smoothed = false, view = [0, last], answers = {};

// Now and then Chromium gives a reloaded file: page an empty localStorage, so the answers are kept in the tab's
// history as well. Where neither is allowed, as in a notebook, they last until the page is closed.
try { answers = history.state?.[data.key] ?? JSON.parse(localStorage.getItem(data.key)) ?? {}; } catch {}
if (Object.keys(answers).length) remember();

function remember() {
  try { history.replaceState({ [data.key]: answers }, ""); } catch {}
  try { localStorage.setItem(data.key, JSON.stringify(answers)); } catch {}
}

function answer(verdict) {
  if (verdict) answers[current] = verdict; else delete answers[current];
  remember();
  show(current + 1);
}

function chosen(verdict) {
  return data.lines.filter((_, i) => answers[i] === verdict);
}

function save(verdict, name) {
  const text = [data.header, ...data[verdict], ...chosen(verdict), ""].join("\n");
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
  link.download = name;
  link.click();
}

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

function show(number) {
  current = Math.max(0, Math.min(number, data.lines.length - 1));
  const facts = data.facts[current].filter(([, value]) => value !== "");
  byId("facts").replaceChildren(...facts.map(([name, value]) => element("span", element("span", name), value)));
  [...byId("strip").children].forEach((cell, i) => {
    cell.className = (answers[i] ?? "") + (i === current ? " current" : "");
  });
  byId("tally").textContent = `${chosen("yes").length} yes, ${chosen("no").length} no`;
  draw();
}

function smooth(curve) {
  return !smoothed ? curve : curve.map((value, i) => {
    const near = curve.slice(Math.max(i - 3, 0), i + 4).filter((v) => v !== null);
    return value === null ? null : near.reduce((a, b) => a + b) / near.length;
  });
}

function ticks(low, high, count) {
  const rough = (high - low) / count, power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough), first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, i) => (first + i) * step);
}

function draw() {
  const { clientWidth: width, clientHeight: height } = canvas, floor = height - margin.bottom;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = canvas.getContext("2d"), own = smooth(data.candidates[current]), examples = data.examples.map(smooth);
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "12px system-ui, sans-serif";

  // A spectrum's few wildest bins may leave the plot, so that they do not flatten the rest.
  const ends = [own, ...examples].flatMap((curve) => {
    const values = curve.slice(view[0], view[1] + 1).filter((v) => v !== null).sort((a, b) => a - b);
    const cut = data.spectra ? Math.floor(values.length / 200) : 0;
    return values.length ? [values[cut], values.at(-1 - cut)] : [];
  });
  const pad = 0.08 * (Math.max(...ends) - Math.min(...ends)) + 1;
  const low = Math.min(...ends) - pad, high = Math.max(...ends) + pad;
  const x = (i) => margin.left + ((i - view[0]) / (view[1] - view[0] || 1)) * (width - margin.left - margin.right);
  const y = (value) => floor - ((value - low) / (high - low)) * (floor - margin.top);
  const label = (text, left, top, align, angle = 0) => {
    pen.save();
    pen.translate(left, top);
    pen.rotate(angle);
    Object.assign(pen, { fillStyle: "#55606f", textAlign: align });
    pen.fillText(text, 0, 0);
    pen.restore();
  };

  pen.fillStyle = "#e6e9ee";
  for (const value of ticks(low, high, 6)) {
    pen.fillRect(margin.left, y(value), width - margin.left - margin.right, 1);
    label(+(value / 100).toFixed(3), margin.left - 6, y(value) + 4, "right");
  }
  label(data.spectra ? "relative flux" : "standard deviations from the median", 10, floor / 2, "center", -Math.PI / 2);
  if (data.spectra) {
    for (const wavelength of ticks(data.axis[view[0]], data.axis[view[1]], 12)) {
      const left = x((last * Math.log(wavelength / data.axis[0])) / Math.log(data.axis[last] / data.axis[0]));
      pen.fillRect(left, margin.top, 1, floor - margin.top);
      label(wavelength, left, floor + 16, "center");
    }
    label("wavelength (\u00c5)", width / 2, floor + 34, "center");
  } else {
    data.axis.forEach((name, i) => {
      if (i % Math.ceil(data.axis.length / 50)) return;
      pen.fillRect(x(i), margin.top, 1, floor - margin.top);
      label(name, x(i), floor + 12, "right", -1);
      if (last < 16) label(data.values[current][i], x(i) + 5, y(own[i]) - 8, i === last ? "center" : "left");
    });
  }

  pen.rect(margin.left - 4, 0, width, floor);
  pen.clip();
  const trace = (curve, colour, lineWidth) => {
    Object.assign(pen, { strokeStyle: colour, fillStyle: colour, lineWidth, lineJoin: "round" });
    pen.beginPath();
    for (let i = view[0]; i <= view[1]; i++) {
      if (curve[i] === null) continue;
      pen[i > view[0] && curve[i - 1] !== null ? "lineTo" : "moveTo"](x(i), y(curve[i]));
      if (!data.spectra) pen.fillRect(x(i) - 3, y(curve[i]) - 3, 6, 6);
    }
    pen.stroke();
  };
  examples.forEach((curve) => trace(curve, `rgba(230, 140, 40, ${examples.length > 10 ? 0.25 : 0.45})`, 1));
  trace(own, "#123c7a", data.spectra ? 1.2 : 2);
}

const actions = {
  yes: ["y", () => answer("yes")],
  no: ["n", () => answer("no")],
  undo: ["u", () => answer(null)],
  back: ["arrowleft", () => show(current - 1)],
  next: ["arrowright", () => show(current + 1)],
  smooth: ["m", () => { smoothed = data.spectra && !smoothed; draw(); }],
  "save-yes": ["e", () => save("yes", "examples.csv")],
  "save-no": ["r", () => save("no", "reject.csv")],
};
for (const [id, [key, act]] of Object.entries(actions)) {
  byId(id)?.addEventListener("click", act);
  addEventListener("keydown", (event) => {
    if (event.key.toLowerCase() === key && !(event.ctrlKey || event.metaKey || event.altKey)) act();
  });
}
if (data.spectra) {
  const binAt = (event) => {
    const along = (event.offsetX - margin.left) / (canvas.clientWidth - margin.left - margin.right);
    return Math.round(view[0] + Math.max(0, Math.min(along, 1)) * (view[1] - view[0]));
  };
  let from = 0;
  canvas.addEventListener("pointerdown", (event) => { from = binAt(event); });
  canvas.addEventListener("pointerup", (event) => {
    const to = binAt(event);
    view = Math.abs(to - from) > 4 ? [Math.min(from, to), Math.max(from, to)] : [0, last];
    draw();
  });
}
byId("strip").append(...data.lines.map((_, i) => Object.assign(element("button", i + 1), { onclick: () => show(i) })));
addEventListener("resize", draw);
show(data.lines.findIndex((_, i) => !(i in answers)));
