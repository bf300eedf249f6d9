import { addSearchSource } from "@/shell/commands";

addSearchSource(async (query, signal) => (await import("./hits")).hitsAsCommands(query, signal));
