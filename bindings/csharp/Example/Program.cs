using System;
using System.IO;
using System.Runtime.InteropServices;
using System.Threading;
using Example;
using Quadmesh;

try
{
    if (args.Length == 4 && args[0] == "node")
    {
        using var stopping = new CancellationTokenSource();
        void Stop(PosixSignalContext signal)
        {
            signal.Cancel = true;
            stopping.Cancel();
        }
        using var onInterrupt = PosixSignalRegistration.Create(PosixSignal.SIGINT, Stop);
        using var onTerminate = PosixSignalRegistration.Create(PosixSignal.SIGTERM, Stop);
        new Server().Serve(args[1], args[2], File.ReadAllText(args[3]), stopping.Token);
        return 0;
    }
    if (args.Length == 2 && args[0] == "client")
    {
        return new Visitor().Play(args[1]) ? 0 : 1;
    }
    Console.Error.WriteLine("usage: Example node NAME DAEMON KEY_FILE, or Example client TOKEN");
    return 2;
}
catch (Exception failure) when (failure is QuadmeshException or IOException)
{
    Console.Error.WriteLine(failure.Message);
    return 1;
}
