// Review by keyboard, and send each form once. Every page works without this.

const RESEND_AFTER_MS = 15000;
const entries = [...document.querySelectorAll("[data-entry]")];
const focused = () => document.activeElement.closest("[data-entry]");

function take(entry) {
  entry.focus({ preventScroll: true });
  entry.scrollIntoView({ block: "nearest" });
}

function move(step) {
  const next = entries[Math.max(entries.indexOf(focused()) + step, 0)];
  const nextPage = document.querySelector("a[rel=next]");
  if (document.activeElement === nextPage) step < 0 && take(entries.at(-1));
  else if (next) take(next);
  else nextPage?.focus();
}

// Go to the first field that the chosen action still needs, or else submit.
function proceed(button) {
  const fields = button.form.elements;
  const needed = [button.value === "set" && fields.value, fields.actor, fields.reason];
  const empty = needed.find((field) => field && !field.value.trim());
  for (const each of button.form.querySelectorAll("button")) each.classList.toggle("chosen", each === button);
  if (empty) empty.focus();
  else button.form.requestSubmit(button);
}

function keyInField(event) {
  const chosen = event.target.closest(".joined")?.querySelector("button") ?? event.target.form?.querySelector(".chosen");
  if (event.key === "Escape") event.target.closest("[data-entry]")?.focus();
  if (event.key === "Enter" && chosen) {
    event.preventDefault();
    proceed(chosen);
  }
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (event.target.matches("input:not([type=checkbox]), select, textarea")) return keyInField(event);
  if (!entries.length) return;
  if (event.key === "Escape") return focused()?.focus();
  // After a refusal as stale, the analyst's fingers may be ahead of their eyes, so no letter acts or moves.
  const unread = "[data-refusal]:has([data-consent]:not(:checked))";
  if (event.target.closest(unread)) return;
  if (event.key === "j" || event.key === "k") return move(event.key === "j" ? 1 : -1);
  // With no entry in hand, a letter goes to the first one in view.
  const entry = focused() ?? entries.find((each) => each.getBoundingClientRect().bottom > 0);
  const control = /^[a-z]$/.test(event.key) && entry?.querySelector(`[data-key=${event.key}]`);
  if (!control) return;
  event.preventDefault();
  if (entry.querySelector(unread)) entry.querySelector(unread).focus();
  else if (control.matches("button")) proceed(control);
  else control.click();
});

// The wait ends, so that a form can be sent again if its request was stopped.
let sentAt = -Infinity;
window.addEventListener("pageshow", (event) => event.persisted && (sentAt = -Infinity));
document.addEventListener("submit", (event) => {
  if (event.target.method !== "post") return;
  if (event.timeStamp - sentAt < RESEND_AFTER_MS) event.preventDefault();
  else sentAt = event.timeStamp;
});

// In a closed menu each arrow chooses an option, so that choice waits for Enter.
for (const select of document.querySelectorAll("[data-submits]")) {
  let isBrowsing = false;
  select.addEventListener("keydown", (event) => {
    isBrowsing = !["Enter", " "].includes(event.key) && !event.altKey;
    if (event.key === "Enter" && !select.selectedOptions[0].defaultSelected) select.form.submit();
  });
  for (const end of ["keyup", "pointerdown"]) select.addEventListener(end, () => (isBrowsing = false));
  select.addEventListener("change", () => isBrowsing || select.form.submit());
  select.addEventListener("blur", () => select.form.reset());
}

// What was just acted on stays in hand, with the outcome in view.
const inHand = document.querySelector("[data-entry][autofocus], [data-refusal]");
if (inHand) {
  const card = inHand.closest(".card") ?? inHand;
  const fits = card.offsetHeight < window.innerHeight;
  inHand.focus({ preventScroll: true });
  (fits ? card : (inHand.querySelector("form") ?? inHand)).scrollIntoView({ block: "center" });
}
