// Review by keyboard. Every page works without this.

const entries = [...document.querySelectorAll("[data-entry]")];
const current = () => document.activeElement.closest("[data-entry]") ?? entries[0];

function move(step) {
  const place = entries.indexOf(document.activeElement.closest("[data-entry]"));
  const next = entries[Math.min(Math.max(place + step, 0), entries.length - 1)];
  next?.focus({ preventScroll: true });
  next?.scrollIntoView({ block: "nearest" });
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

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (event.target.matches("input:not([type=checkbox]), select")) {
    const chosen = event.target.form?.querySelector(".chosen");
    if (event.key === "Escape") event.target.closest("[data-entry]")?.focus();
    if (event.key === "Enter" && chosen) {
      event.preventDefault();
      proceed(chosen);
    }
    return;
  }
  if (event.key === "j" || event.key === "k") return move(event.key === "j" ? 1 : -1);
  const scope = event.key === "u" && !current()?.querySelector("[data-key=u]") ? document.querySelector(".just-ruled") : current();
  const control = /^[a-z]$/.test(event.key) && scope?.querySelector(`[data-key=${event.key}]`);
  if (!control) return;
  event.preventDefault();
  if (control.matches("button")) proceed(control);
  else control.click();
});

for (const select of document.querySelectorAll("[data-submits]")) {
  select.addEventListener("change", () => select.form.submit());
}

// After a ruling, the next entry is in hand.
if (document.querySelector(".just-ruled")) (entries[1] ?? entries[0]).focus({ preventScroll: true });
