/**
 * Loaded into each pi that Truss starts: asks before a tool changes anything, and lets the model ask questions.
 *
 * RPC mode gives an extension no channel of its own, so requests travel as `input` dialogs with a `truss:` title and
 * JSON for a placeholder. dialogs.py is the other end.
 */
import { readFile, stat } from "node:fs/promises";
import {
  createEditToolDefinition,
  createWriteToolDefinition,
  type ExtensionAPI,
  type ExtensionContext,
  type ToolCallEvent,
} from "@earendil-works/pi-coding-agent";
import { Type } from "typebox";

const QUESTION_TOOL = "ask_operator";
const READING_TOOLS = new Set(["read", "grep", "find", "ls", "tool_search"]);
const TAPPED_APIS = new Set(["openai-completions", "openai-responses", "anthropic-messages", "google-generative-ai"]);

interface Reply {
  allowed: boolean;
  /** For the model: the answers, or why it was refused. */
  text: string;
}

/** What a call would do to a file: an edit's patch, or the content that a write would replace. */
interface Preview {
  path?: string;
  patch?: string;
  before?: string;
}

export default function truss(pi: ExtensionAPI): void {
  // Another extension may put a tool that does anything under a built-in's name.
  const isBuiltIn = (name: string) =>
    pi.getAllTools().some((tool) => tool.name === name && tool.sourceInfo.source === "builtin");

  const url = process.env.TRUSS_MCP;
  const headers = { Authorization: `Bearer ${process.env.TRUSS_TOKEN}` };
  if (url) pi.registerMcpServer?.("truss", { url, headers, exposure: "direct" });

  pi.on("tool_call", async (call, ctx) => {
    if (url && call.toolName.startsWith("mcp__truss__")) return;
    if (call.toolName === QUESTION_TOOL || (READING_TOOLS.has(call.toolName) && isBuiltIn(call.toolName))) return;
    const request = { id: call.toolCallId, name: call.toolName, input: call.input, preview: await preview(call, ctx) };
    const reply = await ask(ctx, "permission", request);
    return reply.allowed ? undefined : { block: true, reason: reply.text };
  });

  pi.on("after_provider_response", (response, ctx) => {
    ctx.ui.setStatus("truss:http", String(response.status));
  });

  // Where a copy of the chat can be cut.
  const tellPlace = (_: unknown, { sessionManager, ui }: ExtensionContext) => {
    const branch = sessionManager.getBranch();
    ui.setStatus("truss:place", branch.some((entry) => entry.type === "message") ? branch.at(-1)?.id : undefined);
  };
  pi.on("session_start", tellPlace);
  pi.on("session_tree", tellPlace);
  pi.on("session_compact", tellPlace);
  pi.on("agent_settled", tellPlace);

  if (process.env.TRUSS_TAP) {
    const routed = new Set<string>();
    // A provider is redirected as a whole, so only if all its models are at one address that the tap can read.
    const route = async (_: unknown, ctx: ExtensionContext) => {
      const { provider = "", baseUrl, api = "" } = ctx.model ?? {};
      if (routed.has(provider) || !baseUrl || !TAPPED_APIS.has(api)) return;
      if (ctx.modelRegistry.getAll().some((other) => other.provider === provider && other.baseUrl !== baseUrl)) return;
      routed.add(provider);
      pi.registerProvider(provider, { baseUrl: (await ctx.ui.input("truss:route", baseUrl)) || baseUrl });
    };
    pi.on("before_agent_start", route);
    pi.on("model_select", route);
  }

  pi.registerTool({
    name: QUESTION_TOOL,
    label: "Ask",
    description:
      "Ask the user, and wait for the answers. Use it for a decision that is theirs to make. " +
      "They can always answer in their own words.",
    parameters: Type.Object({
      questions: Type.Array(
        Type.Object({
          question: Type.String(),
          options: Type.Optional(
            Type.Array(Type.Object({ label: Type.String(), description: Type.Optional(Type.String()) })),
          ),
          multiSelect: Type.Optional(Type.Boolean({ description: "Several options may be chosen" })),
        }),
        { minItems: 1 },
      ),
    }),
    async execute(id, { questions }, _signal, _onUpdate, ctx) {
      const reply = await ask(ctx, "question", { id, questions });
      return { content: [{ type: "text", text: reply.text }], details: undefined, isError: !reply.allowed };
    },
  });
}

async function ask(ctx: ExtensionContext, kind: string, request: object): Promise<Reply> {
  // Without the signal, an abort would wait for the answer.
  const reply = await ctx.ui.input(`truss:${kind}`, JSON.stringify(request), { signal: ctx.signal });
  return reply ? (JSON.parse(reply) as Reply) : { allowed: false, text: "The user did not answer." };
}

/** Runs pi's own tool with its writing taken out, so that the path and the matching are exactly the real call's. */
async function preview(call: ToolCallEvent, ctx: ExtensionContext): Promise<Preview> {
  const found: Preview = {};
  const skip = () => Promise.resolve();
  const read = async (path: string) => {
    found.path = path;
    if (!(await stat(path)).isFile()) throw new Error("Reading a pipe or a device might never end");
    return readFile(path);
  };
  const noteContent = async (path: string) => {
    found.before = (await read(path)).toString();
  };
  try {
    if (call.toolName === "edit") {
      const tool = createEditToolDefinition(ctx.cwd, { operations: { access: skip, readFile: read, writeFile: skip } });
      found.patch = (await tool.execute(call.toolCallId, call.input, ctx.signal, undefined, ctx)).details?.patch;
    } else if (call.toolName === "write") {
      const tool = createWriteToolDefinition(ctx.cwd, { operations: { mkdir: skip, writeFile: noteContent } });
      await tool.execute(call.toolCallId, call.input, ctx.signal, undefined, ctx);
    }
  } catch {
    // The file is new, or an earlier call of the same reply has yet to change it. The arguments are shown instead.
  }
  return found;
}
