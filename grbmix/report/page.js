// Lists each section's rows, and names the point under the pointer.
// Data only ever reaches the page through textContent.
"use strict";

const PAGE_ROWS = 15;
const order = new Intl.Collator("en", { numeric: true }).compare;
const count = (n) => n.toLocaleString("en");
const squeezed = (text) => text.toLowerCase().replace(/\s/g, "");

function add(parent, tag, text) {
  const child = parent.appendChild(document.createElement(tag));
  child.textContent = text ?? "";
  return child;
}

function csvCell(value) {
  if (typeof value !== "string") return value ?? "";
  const safe = /^\s*[=+\-@\t\r]/.test(value) ? `'${value}` : value;
  return `"${safe.replaceAll('"', '""')}"`;
}

function listRows(box, { headings, columns, words }) {
  const [search, body, status] = ["input", "tbody", "output"].map((s) => box.querySelector(s));
  const [back, forward, save] = box.querySelectorAll(".pager button");
  const all = columns[0].map((_, i) => i);
  const texts = all.map((i) => columns.slice(0, words).map((c) => squeezed(c[i] ?? "")));
  let found = all;
  let first = 0;

  function show(from) {
    first = from;
    body.replaceChildren();
    const rows = found.slice(first, first + PAGE_ROWS);
    for (const i of rows) {
      const row = add(body, "tr");
      columns.forEach((column, c) => add(row, c ? "td" : "th", column[i] ?? "–"));
    }
    status.textContent = rows.length
      ? `${count(first + 1)}–${count(first + rows.length)} of ${count(found.length)}`
      : "No row matches";
    back.disabled = first === 0;
    forward.disabled = first + PAGE_ROWS >= found.length;
  }

  function filter() {
    const wanted = squeezed(search.value);
    const bare = wanted.replace(/^grb(?=\d)/, ""); // GRB 910503 is listed as 4B 910503.
    const exact = (i) => texts[i].includes(wanted);
    found = all.filter((i) => texts[i].some((text) => text.includes(bare)));
    if (wanted) found.sort((a, b) => exact(b) - exact(a));
    show(0);
  }

  const cells = headings.map((heading, c) => {
    const cell = add(box.querySelector("thead tr"), "th");
    add(cell, "button", heading).onclick = () => {
      const sign = cell.getAttribute("aria-sort") === "ascending" ? -1 : 1;
      for (const other of cells) other.removeAttribute("aria-sort");
      cell.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
      all.sort((i, j) => {
        const [a, b] = [columns[c][i], columns[c][j]];
        if (a === null || b === null) return (a === null) - (b === null);
        return sign * (c < words ? order(a, b) : a - b);
      });
      filter();
    };
    return cell;
  });

  search.oninput = filter;
  back.onclick = () => show(first - PAGE_ROWS);
  forward.onclick = () => show(first + PAGE_ROWS);
  save.onclick = () => {
    const rows = [headings, ...found.map((i) => columns.map((column) => column[i]))];
    const text = rows.map((row) => `${row.map(csvCell).join(",")}\n`).join("");
    const link = document.createElement("a");
    link.href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
    link.download = "rows.csv";
    link.click();
  };
  box.hidden = false;
  filter();
}

function namePoints(frame, { headings, columns, words, measured, drawn }) {
  // Where a row lies along one axis, as a share of the image. NaN if it is not drawn.
  function place([column, logged, low, high, start, end], i) {
    const scale = logged ? Math.log : Number;
    const value = columns[measured[column]][i] ?? NaN;
    const share = (scale(value) - scale(low)) / (scale(high) - scale(low));
    return share >= 0 && share <= 1 ? start + share * (end - start) : NaN;
  }

  const panels = JSON.parse(frame.dataset.panels);
  const [ring, tip] = [".ring", ".tip"].map((selector) => frame.querySelector(selector));

  function point(event) {
    const box = frame.getBoundingClientRect();
    const [x, y] = [event.clientX - box.left, event.clientY - box.top];
    let nearest = { distance: event.pointerType === "touch" ? 24 : 12 };
    for (const panel of panels) {
      for (let i = 0; i < drawn; i++) {
        const [left, top] = [place(panel.x, i) * box.width, place(panel.y, i) * box.height];
        const distance = Math.hypot(left - x, top - y);
        if (distance < nearest.distance) nearest = { distance, i, left, top, panel };
      }
    }
    const { i, left, top, panel } = nearest;
    ring.hidden = tip.hidden = !panel;
    if (!panel) return;
    const names = columns.slice(0, words).map((column) => column[i]).filter(Boolean);
    const values = [panel.x, panel.y].map(([c]) => measured[c]);
    tip.textContent = [names.join(" · "), ...values.map((c) => `${headings[c]}: ${columns[c][i]}`)]
      .join("\n");
    Object.assign(ring.style, { left: `${left}px`, top: `${top}px` });
    const room = box.width - tip.offsetWidth;
    tip.style.left = `${Math.max(0, Math.min(left - tip.offsetWidth / 2, room))}px`;
    const above = top - tip.offsetHeight - 14;
    tip.style.top = `${above < 0 ? top + 14 : above}px`;
  }

  frame.onpointermove = frame.onpointerdown = point;
  frame.onpointerleave = (event) => {
    if (event.pointerType !== "touch") ring.hidden = tip.hidden = true;
  };
}

for (const box of document.querySelectorAll(".rows")) {
  const data = JSON.parse(box.querySelector("script").textContent);
  listRows(box, data);
  for (const frame of box.closest("section").querySelectorAll("[data-panels]")) {
    namePoints(frame, data);
  }
}
