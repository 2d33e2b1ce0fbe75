// The reporter that node.cjs adds to vitest.
export default class Reporter {
  onInit() {
    this.report = globalThis[Symbol.for('probatum.begin')]('vitest');
    process.on('exit', () => this.hasStarted || this.report.end());
  }

  onTaskUpdate() {
    this.hasStarted = true;
  }

  onTestRunEnd(modules) {
    this.onFinished(modules.map((module) => module.task));
  }

  // Before version 3 there is only this. Version 3 calls both.
  onFinished(files = []) {
    if (this.hasFinished) return;
    this.hasFinished = true;
    let isWhole = true;
    const walk = (file, task, names, hasFailedHook) => {
      const { state, errors = [] } = task.result ?? {};
      if (task.tasks) {
        if (errors.length > 0 && task.tasks.length === 0) this.report.broken();
        const hasFailed = hasFailedHook || errors.length > 0;
        task.tasks.forEach((child) => walk(file, child, [...names, child.name], hasFailed));
      } else if (state === 'fail' || hasFailedHook) this.report.test('failed', file, names);
      else if (state === 'pass') this.report.test(task.fails ? 'skipped' : 'passed', file, names);
      else if (state === 'skip' || task.mode !== 'run') this.report.test('skipped', file, names);
      else isWhole = false;
    };
    files.forEach((file) => walk(file.filepath, file, [], false));
    if (isWhole) this.report.end();
  }
}
