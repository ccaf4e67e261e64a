/** Talks to `jupyter_gpucheck.kernel.bridge`, through requests that leave no trace in the user's history. */
import { NotebookPanel } from '@jupyterlab/notebook';
import { Kernel } from '@jupyterlab/services';

export const BRIDGE = '__import__("importlib").import_module("jupyter_gpucheck.kernel.bridge")';

export interface Answer {
  error?: string;
  message?: string;
  title?: string;
  restart?: boolean;
  losses?: string[];
  code?: string;
  cell?: string;
}

interface Evaluated {
  status: string;
  evalue?: string;
  data: Record<string, unknown>;
}

export function kernelOf(panel: NotebookPanel): Kernel.IKernelConnection {
  const kernel = panel.sessionContext.session?.kernel;
  if (!kernel) {
    throw new Error('This notebook has no running kernel.');
  }
  return kernel;
}

/** A kernel is busy for a moment after every request, a completion included. */
export function becomesIdle(panel: NotebookPanel, withinMs: number): Promise<boolean> {
  const kernel = kernelOf(panel);
  return new Promise(resolve => {
    const end = (idle: boolean) => {
      kernel.statusChanged.disconnect(check);
      resolve(idle);
    };
    const check = () => kernel.status !== 'busy' && end(true);
    kernel.statusChanged.connect(check);
    setTimeout(() => end(false), withinMs);
    check();
  });
}

export async function evaluate(panel: NotebookPanel, expression: string): Promise<Record<string, unknown>> {
  const request = { code: '', silent: true, store_history: false, user_expressions: { expression } };
  const { content } = await kernelOf(panel).requestExecute(request).done;
  const result = content.status === 'ok' ? (content.user_expressions?.expression as unknown as Evaluated) : undefined;
  if (result?.status !== 'ok') {
    throw new Error(`The kernel could not answer: ${result?.evalue ?? 'it was interrupted'}.`);
  }
  return result.data;
}

export async function ask(panel: NotebookPanel, action: string, id = '', value = ''): Promise<Answer> {
  // A JSON string is also a Python string, so the request reaches the kernel as data.
  const literal = JSON.stringify(JSON.stringify({ action, id, value }));
  const answer = (await evaluate(panel, `${BRIDGE}.answer(${literal})`))['application/json'] as Answer;
  if (answer.error) {
    throw new Error(answer.error);
  }
  return answer;
}
