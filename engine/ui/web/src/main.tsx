import "uplot/dist/uPlot.min.css";
import "./styles/theme.css";
import "./styles/layout.css";
import "./styles/controls.css";
import "./styles/tables.css";
import "./styles/charts.css";
import "./styles/files.css";
import { render } from "preact";
import { App } from "./app.tsx";
import { connect, connection } from "./connection.ts";
import { rememberScrolling } from "./scrolling.ts";
import { followTheme } from "./theme.ts";

const root = document.body.appendChild(document.createElement("div"));
const draw = () => render(<App />, root);
let frame = 0;

// A hidden tab gets no frames, so it neither draws nor asks for anything.
connection.onChange = () => {
  cancelAnimationFrame(frame);
  frame = requestAnimationFrame(draw);
};
addEventListener("hashchange", draw);
followTheme(draw);
rememberScrolling();
connect(true);
