import js from "@eslint/js";

// The files are joined into one script, so they share their top-level names, and tsc checks those.
export default [
  js.configs.recommended,
  {
    files: ["**/*.js"],
    languageOptions: { sourceType: "script" },
    rules: { "no-undef": "off", "no-unused-vars": ["error", { vars: "local" }], eqeqeq: "error" },
  },
];
