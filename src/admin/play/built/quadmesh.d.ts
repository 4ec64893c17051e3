export * from "../../../../bindings/web/ts/index.js";
