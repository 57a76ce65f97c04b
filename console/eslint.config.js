import js from "@eslint/js";
import globals from "globals";

const parsesHtml = ["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({
  property,
  message: "Names and errors must stay text. Build elements with h().",
}));

export default [
  { ignores: ["public/vendor"] },
  js.configs.recommended,
  {
    files: ["public/**"],
    languageOptions: { globals: { ...globals.browser, uPlot: "readonly" } },
    rules: { eqeqeq: "error", "prefer-const": "error", "no-restricted-properties": ["error", ...parsesHtml] },
  },
];
